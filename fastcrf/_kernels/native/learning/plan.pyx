"""Sorts out each block's attributes once, for csrc/learning/plan.h."""

from libc.stdint cimport int32_t, uint16_t, uint32_t
from libc.string cimport memset

from ..memory cimport require
from .declarations cimport fcrf_plan_start, fcrf_planned_cell, fcrf_planned_row

import numpy as np

cdef enum:
    SORTED_COUNTS = 8  # rows are sorted by their counts up to this
    SLACK = 32  # rows, for ROWS_AHEAD


cdef int64_t count_attributes(
    const PlannedFactor *factor, int64_t first, int64_t end, Uses *uses, int32_t *distinct
) noexcept nogil:
    """List each attribute of these tokens once, and return how many there are."""
    cdef const int32_t *ids = factor.entries.ids
    cdef int64_t k, n_distinct = 0
    for k in range(factor.entries.offsets[min(first + factor.n_skipped, end)], factor.entries.offsets[end]):
        distinct[n_distinct] = ids[k]
        n_distinct += uses[ids[k]].count == 0
        uses[ids[k]].count += 1
    return n_distinct


cdef fcrf_plan_start place_attributes(
    const PlannedFactor *factor, const int32_t *distinct, int64_t n_distinct, Uses *uses, fcrf_plan_start start,
    fcrf_plan *plan
) noexcept nogil:
    """Write the block's rows, and where each attribute's list begins. Return the start of the next block."""
    cdef int64_t next_row[SORTED_COUNTS + 2]
    cdef fcrf_plan_start end = start
    cdef fcrf_planned_row *rows = plan.rows
    cdef fcrf_planned_row row
    cdef int64_t k, rank
    cdef int32_t id
    for rank in range(SORTED_COUNTS + 2):
        next_row[rank] = 0
    for k in range(n_distinct):
        next_row[min(uses[distinct[k]].count, SORTED_COUNTS) + 1] += distinct[k] < factor.rows.n_dense
    next_row[0] = start.row
    for rank in range(SORTED_COUNTS + 1):
        next_row[rank + 1] += next_row[rank]
    end.row = next_row[SORTED_COUNTS + 1]
    for k in range(n_distinct):
        id = distinct[k]
        if id < factor.rows.n_dense:
            rank = min(uses[id].count, SORTED_COUNTS)
            row.id = id
            row.repeats = uses[id].count > 1
            row.bucket = factor.buckets[id]
            rows[next_row[rank]] = row
            next_row[rank] += 1
        else:
            uses[id].next = <int32_t>(end.cell - start.cell)
            end.cell += uses[id].count * (factor.rows.starts[id + 1] - factor.rows.starts[id])
    for k in range(start.row, end.row):
        id = rows[k].id
        uses[id].next = <int32_t>(end.position - start.position)
        end.position += uses[id].count
        if rows[k].repeats:
            plan.counts[end.count] = uses[id].count
            end.count += 1
    return end


cdef void list_uses(
    const PlannedFactor *factor, int64_t first, int64_t end, Uses *uses, fcrf_plan_start start, fcrf_plan *plan
) noexcept nogil:
    """List where each attribute is used.

    A sparse attribute's cells go weight by weight, so that the uses of one weight follow each other.
    """
    cdef const float *values = factor.entries.values
    cdef fcrf_planned_cell cell
    cdef int64_t t, k, m, place
    cdef int32_t id
    for t in range(first + factor.n_skipped, end):
        for k in range(factor.entries.offsets[t], factor.entries.offsets[t + 1]):
            id = factor.entries.ids[k]
            place = uses[id].next
            uses[id].next += 1
            if id < factor.rows.n_dense:
                plan.positions[start.position + place] = <uint16_t>(t - first)
                if values:
                    plan.position_values[start.position + place] = values[k]
                continue
            place += start.cell
            for m in range(factor.rows.starts[id], factor.rows.starts[id + 1]):
                cell.weight = <uint32_t>m
                cell.cell = <uint32_t>((t - first) * factor.rows.stride + factor.rows.columns[m])
                cell.repeats = uses[id].is_listed
                cell.bucket = factor.buckets[id]
                plan.cells[place] = cell
                if values:
                    plan.cell_values[place] = values[k]
                place += uses[id].count
            uses[id].is_listed = True


cdef fcrf_plan_start most_needed(const PlannedFactor *factor, int64_t first, int64_t end) noexcept nogil:
    cdef fcrf_plan_start size = fcrf_plan_start(0, 0, 0, 0)
    cdef int64_t k
    cdef int32_t id
    for k in range(factor.entries.offsets[first], factor.entries.offsets[end]):
        id = factor.entries.ids[k]
        size.position += id < factor.rows.n_dense
        size.cell += (id >= factor.rows.n_dense) * (factor.rows.starts[id + 1] - factor.rows.starts[id])
    size.row = size.position
    return size


cdef class Planner:
    """It makes all of a plan but `present`, some blocks at a time."""

    def __init__(self):
        self.scratch = Memory()

    cdef int start(self, PlannedFactor factor, token_runs, fcrf_plan *plan, Memory memory) except -1:
        """Make room for the plan. `token_runs` has the first token and the end of each block.

        Pages that are never written cost nothing, so the lists are as long as they could get."""
        self.factor, self.plan, self.memory = factor, plan, memory
        self.n_blocks = len(token_runs)
        self.token_runs = <int64_t *>self.scratch.hold(token_runs, np.int64, 2 * self.n_blocks)
        cdef int64_t block, first, end
        cdef bint fits = factor.rows.starts[factor.n_attributes] < 1LL << 32 and factor.rows.n_dense <= 1 << 23
        cdef fcrf_plan_start size = fcrf_plan_start(SLACK, 0, 0, 0), own
        with nogil:
            for block in range(self.n_blocks):
                first = self.token_runs[2 * block]
                end = self.token_runs[2 * block + 1]
                own = most_needed(&factor, first, end)
                fits &= end - first <= 1 << 16 and (end - first) * factor.rows.stride <= 1 << 23
                fits &= factor.entries.offsets[end] - factor.entries.offsets[first] < 1 << 24 and own.cell < 1LL << 31
                size = fcrf_plan_start(size.row + own.row, 0, size.position + own.position, size.cell + own.cell)
        require(fits, "a block is too large")
        self.uses = <Uses *>self.scratch.zeros(sizeof(Uses) * factor.n_attributes)
        self.distinct = <int32_t *>self.scratch.empty(4 * factor.n_attributes + 4)
        plan.starts = <fcrf_plan_start *>memory.zeros(sizeof(fcrf_plan_start) * (self.n_blocks + 1))
        plan.rows = <fcrf_planned_row *>memory.empty(sizeof(fcrf_planned_row) * size.row)
        plan.counts = <uint32_t *>memory.empty(4 * (size.position // 2))
        plan.positions = <uint16_t *>memory.empty(2 * size.position)
        plan.cells = <fcrf_planned_cell *>memory.empty(sizeof(fcrf_planned_cell) * size.cell)
        plan.position_values = <float *>memory.empty(4 * size.position) if factor.entries.values else NULL
        plan.cell_values = <float *>memory.empty(4 * size.cell) if factor.entries.values else NULL
        return 0

    cdef bint plan_blocks(self, int64_t count) except -1:
        """Plan on up to so many blocks, and tell whether that is all."""
        cdef fcrf_plan *plan = self.plan
        cdef Uses *uses = self.uses
        cdef int32_t *distinct = self.distinct
        cdef int64_t block, first, end, k, n_distinct, most_counts = 0
        with nogil:
            for block in range(self.n_planned, count):
                first = self.token_runs[2 * block]
                end = self.token_runs[2 * block + 1]
                n_distinct = count_attributes(&self.factor, first, end, uses, distinct)
                plan.starts[block + 1] = place_attributes(
                    &self.factor, distinct, n_distinct, uses, plan.starts[block], plan)
                list_uses(&self.factor, first, end, uses, plan.starts[block], plan)
                for k in range(n_distinct):
                    uses[distinct[k]] = Uses(0, False, 0)
        self.n_planned = max(self.n_planned, count)
        if self.n_planned < self.n_blocks:
            return False
        for block in range(self.n_blocks):
            most_counts = max(most_counts, plan.starts[block + 1].count - plan.starts[block].count)
        memset(plan.rows + plan.starts[self.n_blocks].row, 0, SLACK * sizeof(fcrf_planned_row))
        plan.change = <float *>self.memory.zeros(4 * (self.factor.n_elements + most_counts) * self.factor.rows.stride)
        return True


cdef inline int64_t attribute_of(const fcrf_rows *rows, int64_t n_attributes, int64_t weight) noexcept:
    cdef int64_t before = 0, after = n_attributes, middle
    while after - before > 1:
        middle = (before + after) // 2
        if rows.starts[middle] <= weight:
            before = middle
        else:
            after = middle
    return before


cdef inline int64_t next_entry(const int64_t *offsets, int64_t *ends, int64_t t) except -1:
    require(ends[t] < offsets[t + 1], "the offsets of the planned entries")
    ends[t] += 1
    return ends[t] - 1


cdef int list_entries(const fcrf_plan *plan, const fcrf_rows *rows, int64_t n_attributes, int64_t block,
                      const int64_t *offsets, int64_t length, int64_t *ends, int32_t *ids, float *values) except -1:
    """Write the entries that a block's plan was made from. `offsets` are its tokens', and `ends` is as long."""
    cdef fcrf_plan_start first = plan.starts[block], end = plan.starts[block + 1]
    cdef const uint32_t *counts = plan.counts + first.count
    cdef int64_t use = first.position
    cdef int64_t k, t, id, entry, count
    for t in range(length):
        ends[t] = offsets[t]
    for k in range(first.row, end.row):
        count = counts[0] if plan.rows[k].repeats else 1
        counts += plan.rows[k].repeats
        for t in range(use, use + count):
            entry = next_entry(offsets, ends, plan.positions[t])
            ids[entry] = plan.rows[k].id
            if values:
                values[entry] = plan.position_values[t]
        use += count
    for k in range(first.cell, end.cell):
        id = attribute_of(rows, n_attributes, plan.cells[k].weight)
        if rows.starts[id] == plan.cells[k].weight:  # each use has a cell for each of the attribute's weights
            entry = next_entry(offsets, ends, plan.cells[k].cell // rows.stride)
            ids[entry] = <int32_t>id
            if values:
                values[entry] = plan.cell_values[k]
    return 0
