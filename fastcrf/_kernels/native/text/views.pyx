"""A template's functions of one cell, whether they are code, a lexicon or Python."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING
from libc.string cimport memcpy

from ..memory cimport longest_run, require
from .declarations cimport FCRF_SLACK, PyTuple_GET_ITEM, PyTuple_GET_SIZE
from .functions cimport LOOK_UP, apply_function, function_named, view_room


@cython.final
cdef class CompiledView:
    def __init__(self, view):
        self.function = function_named(view.function)
        self.argument = view.argument
        self.call = view.call
        if view.lexicon is None:
            return
        keys, choices, values = view.lexicon
        self.function = LOOK_UP
        self.memory = Memory()
        self.keys = StringIndex(keys)
        self.values = StringBuffer()
        self.values.borrow(values, self.memory)
        require(len(choices) == self.keys.count and self.values.count() > 0, "a value for each key")
        self.choices = self.memory.hold_indices(choices, 0, self.values.count())
        self.longest_value = longest_run(self.values.offsets(), self.values.count())

    cdef int apply(self, Text text, char *out, int64_t room, Text *result) except -1 nogil:
        """Apply this view to a cell.

        The result lies in `text` or at `out`. `text` is followed by FCRF_SLACK readable bytes.
        """
        if self.function == LOOK_UP:
            result[0] = self.look_up(text, out)
        elif not apply_function(self.function, self.argument, text, out, result):
            self.apply_in_python(text, out, room, result)
        return 0

    cdef Text look_up(self, Text text, char *out) noexcept nogil:
        cdef int32_t key = self.keys.find_one(text.data, text.length)
        cdef const int64_t *offsets = self.values.offsets() + (self.choices[key] if key >= 0 else 0)
        memcpy(out, self.values.text.data + offsets[0], offsets[1] - offsets[0])
        return Text(out, offsets[1] - offsets[0])

    cdef int apply_in_python(self, Text text, char *out, int64_t room, Text *result) except -1 with gil:
        cdef bytes value = self.call(text.data[: text.length])
        require(len(value) + FCRF_SLACK <= room, "a function's value is too long")
        memcpy(out, PyBytes_AS_STRING(value), len(value))
        result[0] = Text(out, len(value))
        return 0


@cython.final
cdef class ViewChain:
    def __init__(self, views):
        self.views = tuple([CompiledView(view) for view in views])
        self.longest_value = max([(<CompiledView>view).longest_value for view in self.views], default=0)

    cdef int apply(self, Text cell, Buffer scratch, Text *result) except -1 nogil:
        """Apply the views in turn.

        The result lies in `scratch`, with a byte to spare before it, and FCRF_SLACK after.
        """
        cdef int64_t n_views = PyTuple_GET_SIZE(self.views)
        cdef int64_t room = view_room(max(cell.length, self.longest_value))
        cdef char *out = scratch.room((n_views + 1) * room + 1) + 1
        cdef int64_t v
        memcpy(out, cell.data, cell.length)
        result[0] = Text(out, cell.length)
        for v in range(n_views):
            (<CompiledView>PyTuple_GET_ITEM(self.views, v)).apply(result[0], out + (v + 1) * room, room, result)
        return 0

    def __call__(self, cells):
        cdef StringBuffer given = StringBuffer()
        cdef StringBuffer results = StringBuffer()
        cdef Buffer scratch = Buffer()
        cdef Text text
        cdef int64_t k
        given.borrow(cells, Memory())
        results.clear()
        results.expect(given.count())
        cdef const int64_t *offsets = given.offsets()
        with nogil:
            for k in range(given.count()):
                self.apply(Text(given.text.data + offsets[k], offsets[k + 1] - offsets[k]), scratch, &text)
                memcpy(results.text.extend(text.length), text.data, text.length)
                results.close()
        return results.export(False)
