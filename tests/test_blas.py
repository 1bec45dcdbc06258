from threadpoolctl import threadpool_info, threadpool_limits

from pdgm import blas


def threads():
    known = {library.filepath for library in blas._libraries().lib_controllers}
    return {pool["num_threads"] for pool in threadpool_info() if pool["filepath"] in known}


def test_the_last_to_leave_restores_the_users_setting():
    with threadpool_limits(2):
        before = threads()
        first, second = blas.one_thread(), blas.one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() <= {1}
        second.__exit__(None, None, None)
        assert threads() == before
