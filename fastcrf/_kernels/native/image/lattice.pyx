"""Builds the permutohedral lattice of csrc/image/image.h: each band's part by itself, and then the whole."""

cimport cython
from libc.string cimport memcpy

from ..interrupt cimport fcrf_must_stop, fcrf_watch, new_watch, raise_if_stopped
from ..memory cimport address, require
from ..targets cimport Target
from .declarations cimport *

import numpy as np

cdef enum:
    RUN = 256  # pixels or vertices in one call to a kernel
    LOOKUP_WORK = 64  # in multiplications


@cython.final
cdef class VertexTable:
    cdef fcrf_vertex_table c
    cdef Memory memory
    cdef fcrf_watch watch

    def __init__(self, int64_t n_expected):
        self.watch = new_watch()
        self.grow(n_expected)

    cdef int grow(self, int64_t n_vertices) except -1 with gil:
        require(n_vertices < 1 << 30, "too many vertices")
        cdef Memory old_memory = self.memory  # which keeps the old keys
        cdef fcrf_vertex_table old = self.c
        cdef int32_t numbers[RUN]
        cdef int64_t first = 0
        self.memory = Memory()
        self.c.n_bits = max(int(2 * n_vertices).bit_length(), old.n_bits + 1)
        self.c.slots = <fcrf_vertex_slot *>self.memory.zeros(sizeof(fcrf_vertex_slot) << self.c.n_bits)
        self.c.keys = <uint64_t *>self.memory.empty(4LL << self.c.n_bits)
        self.c.n_vertices = 0
        with nogil:
            while first < old.n_vertices:
                self.number(old.keys + first, min(old.n_vertices - first, RUN), numbers)
                first += RUN
        return 0

    cdef int number(self, const uint64_t *keys, int64_t count, int32_t *numbers) except -1 nogil:
        if 2 * (self.c.n_vertices + count) > 1LL << self.c.n_bits:
            self.grow(self.c.n_vertices + count)
        fcrf_number_vertices(&self.c, keys, count, numbers)
        fcrf_must_stop(&self.watch, count * LOOKUP_WORK)
        return raise_if_stopped(&self.watch)


cdef uint64_t *axis_steps(int64_t n_corners, Memory memory) except NULL:
    cdef uint64_t *steps = <uint64_t *>memory.empty(8 * n_corners)
    fcrf_axis_steps(n_corners - 1, steps)
    return steps


@cython.final
cdef class Band:
    def __init__(self, Target target not None, features):
        cdef int64_t n_features = len(features), n_pixels = features.shape[1], n_corners = n_features + 1
        cdef Memory scratch = Memory()
        cdef const float *given = <float *>scratch.hold(features, np.float32, n_features * n_pixels)
        require(-1e6 < features.min(initial=0) <= features.max(initial=0) < 1e6, "a feature is too large")
        self.memory = Memory()
        self.n_pixels = n_pixels
        self.n_corners = n_corners
        self.vertices = <int32_t *>self.memory.empty(4 * n_pixels * n_corners)
        self.weights = <float *>self.memory.empty(4 * n_pixels * n_corners)
        cdef const uint64_t *steps = axis_steps(n_corners, scratch)
        cdef float *run = <float *>scratch.zeros(4 * RUN * n_features)  # a copy that ends in whole vectors
        cdef float *lanes = <float *>scratch.zeros(4 * FCRF_SIMPLEX_SCRATCH * target.kernels.width * n_corners)
        cdef uint64_t *keys = <uint64_t *>scratch.zeros(8 * RUN * n_corners)
        cdef VertexTable table = VertexTable(n_pixels // 4)
        cdef int64_t first = 0, count, d
        with nogil:
            while first < n_pixels:
                count = min(n_pixels - first, RUN)
                for d in range(n_features):
                    memcpy(run + d * RUN, given + d * n_pixels + first, 4 * count)
                target.kernels.find_simplices(
                    run, RUN, n_features, count, steps, lanes, keys, self.weights + first * n_corners)
                table.number(keys, count * n_corners, self.vertices + first * n_corners)
                first += RUN
        self.n_vertices = table.c.n_vertices
        self.keys = np.empty(self.n_vertices + 1, np.uint64)
        memcpy(address(self.keys), table.c.keys, 8 * self.n_vertices)


@cython.final
cdef class Lattice:
    def __init__(self, bands):
        self.memory = Memory()
        self.bands = tuple(bands)
        cdef Band band
        cdef const uint64_t *keys
        cdef int64_t first, axis, n_keys = 0
        for band in self.bands:
            require(band is not None and band.keys is not None and self.n_corners in (0, band.n_corners), "the bands")
            self.n_corners = band.n_corners
            n_keys += band.n_vertices
        cdef VertexTable table = VertexTable(n_keys // 2)
        for band in self.bands:
            band.places = <int32_t *>band.memory.empty(4 * band.n_vertices)
            keys = <uint64_t *>address(band.keys)
            first = 0
            with nogil:
                while first < band.n_vertices:
                    table.number(keys + first, min(band.n_vertices - first, RUN), band.places + first)
                    first += RUN
            band.keys = None
        self.n_vertices = table.c.n_vertices
        self.neighbours = <int32_t *>self.memory.zeros(8 * self.n_corners * (self.n_vertices + 1))
        cdef const uint64_t *steps = axis_steps(self.n_corners, self.memory)
        with nogil:
            for axis in range(self.n_corners):
                first = 0
                while first < self.n_vertices:
                    fcrf_link_vertices(
                        &table.c, steps[axis], first, min(first + RUN, self.n_vertices),
                        self.neighbours + 2 * axis * (self.n_vertices + 1))
                    fcrf_must_stop(&table.watch, RUN * LOOKUP_WORK)
                    raise_if_stopped(&table.watch)
                    first += RUN
