/* Another frame: blend two poses, turn the result, then draw a landscape of fogged quads. */
#include "gte.h"

#define LOAD(reg, from) __asm__ volatile("lwc2 $" #reg ", 0(%0)" : : "r"(from) : "memory")
#define FLAGS() ({ int32_t got; __asm__ volatile("cfc2 %0, $31; nop" : "=r"(got)); got; })

enum { SIDE = 16, JOINTS = 96, FARTHEST = 270 };
typedef struct { int32_t x, y, z; } Long;
typedef struct { uint32_t tag, colour, corner[4]; } Quad;

Vector poses[2][JOINTS], ground[SIDE * SIDE];
Long blended[JOINTS], turned[JOINTS];
uint32_t tints[SIDE * SIDE], table[512];
Quad quads[SIDE * SIDE];

__attribute__((noinline)) void blend(Long *to, const Vector *a, const Vector *b, int count, int t) {
    for (; count--; to++, a++, b++) {
        SET_DATA(8, 4096 - t); SET_DATA(9, a->x); SET_DATA(10, a->y); SET_DATA(11, a->z);
        COMMAND(0x198003D); /* gpf */
        (void)TAKE(25);
        SET_DATA(8, t); SET_DATA(9, b->x); SET_DATA(10, b->y); SET_DATA(11, b->z);
        COMMAND(0x1A8003E); /* gpl */
        SAVE(25, &to->x); SAVE(26, &to->y); SAVE(27, &to->z);
    }
}

__attribute__((noinline)) int turn(Long *to, const Long *from, const Long *end) {
    int highest = -9999;
    for (; from != end; from++, to++) {
        LOAD(9, &from->x); LOAD(10, &from->y); LOAD(11, &from->z);
        COMMAND(0x0498012); /* mvmva: the rotation of IR, and the translation */
        SAVE(25, &to->x); SAVE(27, &to->z);
        to->y = TAKE(26);
        if (to->y > highest) highest = to->y;
    }
    return highest;
}

__attribute__((noinline)) Quad *row(Quad *to, const Vector *near, const uint32_t *tint) {
    for (int x = 0; x < SIDE - 1; x++) {
        const Vector *corner = near + x;
        PUT_VECTOR(0, 1, corner); PUT_VECTOR(2, 3, corner + 1); PUT_VECTOR(4, 5, corner + SIDE);
        COMMAND(0x0280030); /* rtpt */
        if (FLAGS() & 1 << 17) continue;
        COMMAND(0x1400006); /* nclip */
        if (TAKE(24) <= 0) continue;
        SAVE(12, to->corner);
        PUT_VECTOR(0, 1, corner + SIDE + 1);
        COMMAND(0x0180001); /* rtps */
        COMMAND(0x168002E); /* avsz4 */
        int depth = TAKE(7);
        if (depth > FARTHEST) continue;
        SAVE(12, to->corner + 1); SAVE(13, to->corner + 2); SAVE(14, to->corner + 3);
        LOAD(6, tint + x);
        COMMAND(0x0780010); /* dpcs */
        SAVE(22, &to->colour);
        to->tag = 5 << 24 | table[depth];
        table[depth] = to++ - quads;
    }
    return to;
}

int main(void) {
    start_gte();
    SET_CONTROL(21, 2000); SET_CONTROL(22, 2200); SET_CONTROL(23, 3000);
    SET_CONTROL(27, -40); SET_CONTROL(28, 0x1400000);
    fill_vectors(poses[0], JOINTS), fill_vectors(poses[1], JOINTS);
    for (int i = 0; i < SIDE * SIDE; i++) {
        ground[i] = (Vector){i % SIDE * 40 - 300, i / SIDE * 12 + (next_random() & 31), i / SIDE * 20};
        tints[i] = next_random() & 0xffffff;
    }
    for (int frame = 0; frame < 40; frame++) {
        Quad *end = quads;
        blend(blended, poses[0], poses[1], JOINTS, 100 * frame);
        mix_word(turn(turned, blended, blended + JOINTS));
        SET_CONTROL(5, 4 * frame);
        for (int y = 0; y < SIDE - 1; y++) end = row(end, ground + SIDE * y, tints + SIDE * y);
        mix_word(end - quads);
    }
    mix(turned, sizeof turned), mix(quads, sizeof quads), mix(table, sizeof table);
    return 0;
}
