"""The values on a lattice, and a band's visits to them: see csrc/image/mean_field.h."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from ..interrupt cimport fcrf_must_stop, fcrf_watch, new_watch, raise_if_stopped
from ..memory cimport Memory, address, require, writable
from ..targets cimport Target, fcrf_kernels, padded
from .declarations cimport *
from .lattice cimport Band, Lattice

import numpy as np

cdef enum:
    RUN = 1024  # vertices in one call to a kernel


@cython.final
cdef class Filter:
    """A filter blurs values over the image's bands. `before` and `after` have an array for each band, or are None."""

    cdef const fcrf_kernels *kernels
    cdef Lattice lattice
    cdef Memory memory
    cdef int64_t stride
    cdef fcrf_band_filter *of_bands
    cdef object rows, spare  # of the whole lattice

    def __init__(self, Target target not None, Lattice lattice not None, int64_t n_labels, float gain, before, after):
        require(0 < n_labels <= 1 << 20, "the number of labels")
        self.kernels = target.kernels
        self.lattice = lattice
        self.memory = Memory()
        self.stride = padded(self.kernels, n_labels)
        self.rows = self.new_rows()
        self.spare = self.new_rows()
        self.of_bands = <fcrf_band_filter *>self.memory.zeros(sizeof(fcrf_band_filter) * len(lattice.bands))
        cdef fcrf_band_filter *own = self.of_bands
        cdef Band band
        for number, band in enumerate(lattice.bands):
            own.n_corners = band.n_corners
            own.vertices = band.vertices
            own.weights = band.weights
            own.sums = <float *>self.memory.empty(4 * (band.n_vertices + 1) * self.stride)
            own.before = NULL if before is None else <float *>self.memory.hold(before[number], "f", band.n_pixels)
            own.after = NULL if after is None else <float *>self.memory.hold(after[number], "f", band.n_pixels)
            own.gain = gain / (1 + 0.5 ** (band.n_corners - 1))  # the scale of pydensecrf's filter
            own += 1

    cdef object new_rows(self):
        """Make rows that are aligned to a cache line."""
        cdef int64_t size = (self.lattice.n_vertices + 1) * self.stride
        floats = np.empty(size + 16, np.float32)
        cdef int64_t skipped = (64 - <size_t>address(floats) % 64) // 4
        return floats[skipped : skipped + size].reshape(-1, self.stride)

    def blur(self):
        """Gather what the bands have splatted. Return the rows that they will slice, which the caller may change."""
        cdef float *rows = <float *>address(self.rows)
        cdef float *spare = <float *>address(self.spare)
        cdef int64_t n_vertices = self.lattice.n_vertices, axis, first
        cdef fcrf_band_filter *own = self.of_bands
        cdef fcrf_watch watch = new_watch()
        cdef Band band
        with nogil:
            memset(rows, 0, 4 * (n_vertices + 1) * self.stride)
            memset(spare, 0, 4 * self.stride)
        for band in self.lattice.bands:
            with nogil:
                self.kernels.exchange_rows(rows, band.places, band.n_vertices, self.stride, own.sums, False)
                fcrf_must_stop(&watch, 8 * band.n_vertices * self.stride)
                raise_if_stopped(&watch)
            own += 1
        with nogil:
            for axis in range(self.lattice.n_corners):
                first = 0
                while first < n_vertices:
                    self.kernels.blur_rows(
                        rows, self.lattice.neighbours + 2 * axis * (n_vertices + 1), first,
                        min(first + RUN, n_vertices), self.stride, spare)
                    fcrf_must_stop(&watch, 8 * RUN * self.stride)
                    raise_if_stopped(&watch)
                    first += RUN
                rows, spare = spare, rows
        if self.lattice.n_corners % 2:
            self.rows, self.spare = self.spare, self.rows
        return self.rows


@cython.boundscheck(True)
def visit(Target target not None, list filters not None, Py_ssize_t number, shape, given, bint slices,
          bint takes_softmax, bint splats, values, labels):
    """Visit each pixel of one band. The band of this number has `shape`, N x L."""
    cdef Memory memory = Memory()
    cdef fcrf_band_visit c
    c.n_pixels, c.n_labels = shape
    require(c.n_pixels >= 0 and 0 < c.n_labels <= 1 << 20, "the shape")
    c.stride = padded(target.kernels, c.n_labels)
    c.given = NULL if given is None else <float *>memory.hold(given, np.float32, c.n_pixels * c.n_labels)
    c.takes_softmax = takes_softmax
    c.values = NULL if values is None else <float *>writable(values, np.float32, c.n_pixels * c.n_labels)
    c.labels = NULL if labels is None else <int32_t *>writable(labels, np.int32, c.n_pixels)
    c.scratch = <float *>memory.empty(4 * (FCRF_RUN_PIXELS + 1) * c.stride)
    cdef float *padding = c.scratch + FCRF_RUN_PIXELS * c.stride
    cdef int64_t k
    for k in range(c.stride):
        padding[k] = 0 if k < c.n_labels else -INFINITY
    c.padding = padding
    c.n_filters = len(filters)
    cdef fcrf_band_filter *own = <fcrf_band_filter *>memory.empty(sizeof(fcrf_band_filter) * c.n_filters)
    c.filters = own
    cdef Filter each
    cdef Band band
    cdef float *whole
    for k, each in enumerate(filters):
        require(each is not None and each.stride == c.stride, "a filter")
        band = each.lattice.bands[number]
        require(band.n_pixels == c.n_pixels, "a band's pixels")
        own[k] = each.of_bands[number]
        own[k].sums = own[k].sums if splats else NULL
        if splats:
            with nogil:
                memset(own[k].sums, 0, 4 * (band.n_vertices + 1) * c.stride)
        if slices:
            own[k].blurred = <float *>memory.empty(4 * (band.n_vertices + 1) * c.stride)
            whole = <float *>address(each.rows)
            with nogil:
                target.kernels.exchange_rows(
                    whole, band.places, band.n_vertices, c.stride, <float *>own[k].blurred, True)
    with nogil:
        target.kernels.visit_band(&c)
