/* Six of libxcrypt's hash functions in turn. Their unrolled rounds overflow an instruction cache. */
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#define _CRYPT_PORT_H /* in place of the header that needs `configure` */
#define INCLUDE_nt 1
#define INCLUDE_md5crypt 1
#define INCLUDE_sha1crypt 1
#define INCLUDE_sha256crypt 1
#define INCLUDE_sha512crypt 1
#define INCLUDE_gost_yescrypt 1
#define MIN_SIZE(size) static size
#define explicit_bzero(bytes, length) ((void)0)
#include <assert.h>

/* The files were not written to share a translation unit, so their private names are kept apart. */
#define body md4_body
#include "/usr/src/libxcrypt/lib/alg-md4.c"
#undef body
#include "/usr/src/libxcrypt/lib/alg-md5.c"
#include "/usr/src/libxcrypt/lib/alg-sha1.c"
#define PAD sha256_pad
#include "/usr/src/libxcrypt/lib/alg-sha256.c"
#undef PAD
#include "/usr/src/libxcrypt/lib/alg-sha512.c"
#include "/usr/src/libxcrypt/lib/alg-gost3411-2012-core.c"
#include "runtime.h"

static _Alignas(16) uint8_t text[512], digest[64];

int main(void) {
    MD4_CTX md4;
    MD5_CTX md5;
    struct sha1_ctx sha1;
    static GOST34112012Context gost;
    fill_text((char *)text, sizeof text);
    GOST34112012Init(&gost, 512);
    for (int round = 0; round < 12; round++) {
        size_t length = 256 + next_random() % 256;
        MD4_Init(&md4), MD4_Update(&md4, text, length), MD4_Final(digest, &md4), mix(digest, 16);
        MD5_Init(&md5), MD5_Update(&md5, text, length), MD5_Final(digest, &md5), mix(digest, 16);
        sha1_init_ctx(&sha1), sha1_process_bytes(text, &sha1, length), sha1_finish_ctx(&sha1, digest), mix(digest, 20);
        SHA256_Buf(text, length, digest), mix(digest, 32);
        SHA512_Buf(text, length, digest);
        GOST34112012Update(&gost, digest, 64);
    }
    GOST34112012Final(&gost, digest), mix(digest, 64);
    return 0;
}
