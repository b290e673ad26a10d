from ..memory cimport Memory
from .declarations cimport fcrf_pivot, fcrf_transitions


cdef fcrf_pivot *find_pivot(const fcrf_transitions *transitions, tuple labels, Memory memory) except? NULL
