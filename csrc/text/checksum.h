/* The bulk of a CRC-32, several times as fast as the tables of zlib. */
#ifndef FASTCRF_CHECKSUM_H
#define FASTCRF_CHECKSUM_H

#include <stdint.h>

#define FCRF_CRC_BLOCK 64

int fcrf_can_fold_crc(void);

/* Folds one or more blocks into one, if the processor can. Going on over that from a checksum of all ones gives the
   same as going on over the blocks from `so_far`. */
void fcrf_fold_crc(const char *blocks, int64_t n_blocks, uint32_t so_far, char *folded);

#endif
