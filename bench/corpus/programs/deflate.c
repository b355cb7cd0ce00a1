/* zlib's compressor, with its fast and its lazy matcher. */
#define Z_SOLO
#define NO_GZIP
#include <stdlib.h>
#include <string.h>
#include "/usr/local/src/pysched-corpus/zlib/adler32.c"
#include "/usr/local/src/pysched-corpus/zlib/deflate.c"
#include "/usr/local/src/pysched-corpus/zlib/trees.c"
#include "/usr/local/src/pysched-corpus/zlib/zutil.c"
#include "runtime.h"

static uint8_t input[6144], packed[8192];

static void *allocate(void *opaque, unsigned count, unsigned size) { return calloc(count, size); }
static void release(void *opaque, void *block) { free(block); }

int main(void) {
    fill_text((char *)input, 4096);
    fill_picture(input + 4096, 32, 16);
    for (int level = 1; level <= 6; level += 5) {
        z_stream stream = {input, sizeof input, 0, packed, sizeof packed, .zalloc = allocate, .zfree = release};
        if (deflateInit2(&stream, level, Z_DEFLATED, 11, 4, Z_DEFAULT_STRATEGY) != Z_OK) return 1;
        if (deflate(&stream, Z_FINISH) != Z_STREAM_END) return 2;
        mix(packed, stream.total_out);
    }
    return 0;
}
