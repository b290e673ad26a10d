"""The instruction sets. Only this module links the vector kernels, and the others call them through its tables."""

cimport cython


@cython.final
cdef class Target:
    @property
    def name(self):
        return self.kernels.name.decode()


def available():
    """List the instruction sets that this processor can run, fastest first."""
    cdef Target target
    found = []
    while True:
        target = Target()
        target.kernels = fcrf_available(len(found))
        if target.kernels == NULL:
            return found
        found.append(target)
