/* Random123's counter-based generators: wide multiplies, and chains of adds and rotates. */
#define R123_USE_64BIT 1
#define R123_USE_PHILOX_64BIT 0
#include <assert.h>
#include <stdint.h>
#define __arm__ /* it refuses processors that it does not know, and has only plain C for this one */
#include <Random123/philox.h>
#include <Random123/threefry.h>
#include "runtime.h"

static uint32_t histogram[64];

static void tally(const uint32_t *words, int count) { while (count--) histogram[*words++ >> 26]++; }

int main(void) {
    philox4x32_key_t philox_key = {{next_random()}};
    threefry4x32_key_t narrow_key = {{next_random()}};
    threefry2x64_key_t wide_key = {{next_random()}};
    for (uint32_t i = 0; i < 3000; i++) {
        philox4x32_ctr_t drawn = philox4x32((philox4x32_ctr_t){{i}}, philox_key);
        threefry4x32_ctr_t narrow = {{i, drawn.v[1]}};
        threefry2x64_ctr_t wide = {{i, drawn.v[3]}};
        tally(drawn.v, 4);
        if (drawn.v[0] & 1) tally(threefry4x32(narrow, narrow_key).v, 4);
        if (drawn.v[2] % 4 == 0) mix_word(threefry2x64(wide, wide_key).v[1] >> 16);
    }
    mix(histogram, sizeof histogram);
    return 0;
}
