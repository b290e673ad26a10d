"""Hands memory back to the system, where that is Linux with glibc."""

from ..memory cimport address, require


cdef extern from *:
    """
    #ifdef __GLIBC__
    #include <malloc.h>
    #include <stdint.h>
    #include <sys/mman.h>
    #include <unistd.h>
    static void drop_pages(char *data, size_t size) {
        const size_t page = (size_t)sysconf(_SC_PAGESIZE);
        const size_t skipped = -(uintptr_t)data % page;
        if (size > skipped) {
            madvise(data + skipped, (size - skipped) / page * page, MADV_DONTNEED);
        }
    }
    #else
    #define drop_pages(data, size) ((void)(data))
    #define malloc_trim(pad) ((void)0)
    #endif
    """
    void drop_pages(char *, size_t)
    void malloc_trim(size_t)


def return_memory(unwanted=None):
    if unwanted is None:
        malloc_trim(0)
        return
    require(unwanted.flags.writeable and not unwanted.dtype.hasobject, "an array of numbers")
    drop_pages(address(unwanted), unwanted.nbytes)
