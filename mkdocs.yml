site_name: pdgm
theme: readthedocs
strict: true
nav:
  - index.md
  - which.md
  - causes.md
  - reading.md
  - rows.md
  - tests.md
  - effects.md
  - questions.md
  - undirected.md
  - learning.md
  - graphs.md
  - fitting.md
  - networks.md
  - pictures.md
  - files.md
  - dask.md
  - limits.md
  - migrating.md
  - api.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/tests.md
      - benchmarks/effects.md
      - benchmarks/undirected.md
      - benchmarks/learning.md
      - benchmarks/networks.md
      - benchmarks/graphs.md
      - benchmarks/tables.md
      - benchmarks/everything.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            extensions: [docs/.site/examples.py]
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
