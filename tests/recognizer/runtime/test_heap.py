import platform

import pytest

from recognizer.runtime.heap import memory_reused


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Other allocators are left as they are.")
def test_freed_memory_is_used_again_and_at_last_given_back():
    import resource

    def page_faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        bytearray(10**8)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    with memory_reused():
        page_faults()
        reusing = page_faults()
    assert page_faults() > 10 * max(reusing, 1)
