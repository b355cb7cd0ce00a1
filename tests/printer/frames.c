/* Frames of many shapes. `main` runs every path. */
#define APART __attribute__((noinline))
int words[8] = {1, 2, 3, 4, 5, 6, 7, 8};
volatile int sink;

APART int *pick(int a) { sink = a; return &words[a & 7]; }
APART void fill(int *to, int count) { while (count--) to[count] = sink; }
APART int shrink_wrapped(int a) { if (a) a = *pick(a) + 1; return a; }
APART int sum_last(int a, int b) { return *pick(a) + a + b * 4; }

APART int two_exits(int a, int b) {
    int c = *pick(a);
    if (c > b) return c * a + b;
    return *pick(b) + *pick(c) + a;
}

APART int tail(int a, int b) {
    if (*pick(a) > b) return two_exits(a + 1, b + a);
    return sum_last(b, a) + 1;
}

APART int variable(int count) {
    int buffer[count];
    fill(buffer, count);
    return buffer[count / 2] + *pick(count);
}

APART int large(int a) {
    int buffer[9000];
    fill(buffer, 4);
    return buffer[a & 3] + a;
}

APART int looping(int count) {
    int total = 0;
    for (int at = 0; at < count; at++) total += *pick(at) * count;
    return total;
}

#ifdef FLOATING
APART double half(double a) { sink = 1; return a * 0.5; }
APART double floating(double a, double b) { return a > b ? half(a) * a + b : half(b) + a; }
#else
#define floating(a, b) 0
#endif

int main(void) {
    int total = 0;
    for (int at = 0; at < 7; at += 2) {
        sink = at;
        total += shrink_wrapped(sink) + two_exits(sink, 4) + tail(sink, 3) + variable(sink + 1);
        total += large(sink) + looping(sink) + (int)floating(sink, sink ^ 3);
    }
    return total;
}
