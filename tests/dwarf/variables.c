/* Variables of every kind of location, in code that gives the scheduler something to do. */
typedef unsigned long long wide;
struct pair { unsigned low, high; };
unsigned table[64], total;

#define APART __attribute__((noinline))
static inline unsigned rotate(unsigned word, int by) { return word << by | word >> (32 - by); }
static inline unsigned pick(const unsigned *from) { unsigned first = from[0]; return first ^ from[1]; }

APART void bump(unsigned *counter, unsigned step) { *counter += step * table[step & 63]; }

APART unsigned dot(const unsigned *left, const unsigned *right, int count) {
    unsigned sum = 0, scale = table[count];
    for (int at = 0; at < count; at++) {
        unsigned product = left[at] * right[at];
        sum += product + scale;
    }
    return sum ^ scale;
}

APART unsigned unused(volatile unsigned *port, int second, int third, int fourth) {
    unsigned seen = port[0] + port[1];
    seen ^= port[2];
    seen -= port[3];
    return seen ^ port[4];
}

APART wide pieces(wide start, struct pair both, const unsigned *from) {
    wide sum = start + pick(from);
    unsigned counter = rotate(both.low, 5) + from[2];
    bump(&counter, both.high);
    counter += from[3] * from[4];
    bump(&counter, pick(from + 5));
    return sum * 3 + counter;
}

APART unsigned choose(unsigned kind, unsigned value, const unsigned *from) {
    unsigned result = value;
    switch (kind) {
    case 0: result += from[0]; break;
    case 1: result = from[1] * value; break;
    case 2: result ^= pick(from);
    case 3: result = rotate(result, 3) + from[3]; break;
    case 4: return dot(from, table, 3) + value;
    case 5: result -= from[from[5] & 7]; break;
    }
    while (result & 3) {
        unsigned next = from[result & 7];
        result = next & 4 ? result >> 1 : (result >> 2) + (next & 64);
        total += next;
    }
    return result + kind;
}

APART unsigned crowded(const unsigned *from) {
    unsigned a = from[0], b = from[1], c = from[2], d = from[3], e = from[4], f = from[5], g = from[6];
    unsigned h = from[7], i = from[8], j = from[9], k = from[10], l = from[11], m = from[12], n = from[13];
    for (int round = 0; round < 3; round++) {
        a += b * n, b ^= c, c += d, d ^= e * a, e += f, f ^= g, g += h;
        bump(&total, a);
        h ^= i, i += j * b, j ^= k, k += l, l ^= m, m += n * c, n ^= a;
    }
    return a + b + c + d + e + f + g + h + i + j + k + l + m + n;
}

int main(void) {
    unsigned seed = 1, sum = 0;
    for (int at = 0; at < 64; at++) table[at] = seed = seed * 1664525 + 1013904223;
    for (unsigned turn = 0; turn < 7; turn++) {
        sum += dot(table + turn, table + 20, 2 * turn + 1) + choose(turn, sum, table + turn);
        sum ^= unused(table + turn, sum + 1, sum + 2, sum + 3) + crowded(table + turn);
        sum += pieces(sum * 0x123456789ull, (struct pair){sum, turn}, table + turn) >> 8;
    }
    return sum;
}
