/* Loops whose trip counts a compiler may know. One function has one nest. */
typedef unsigned long size_t;
struct point { int x, y, z; };
extern int table[512], grid[20][30];
extern short halves[512];
extern struct point points[64];
extern volatile int port;
void use(int), fill(int *);

void up(int *a) { for (int i = 0; i < 10; i++) a[i] += i; }
void up_inclusive(int *a) { for (int i = 1; i <= 100; i++) a[i] ^= i; }
void up_far(void) { for (int i = 0; i < 100000; i++) port = i; }
void up_from_negative(void) { for (int i = -7; i < 9; i++) port = i; }
void up_unsigned(void) { for (unsigned i = 0xfffffff0u; i != 5; i++) port = i; }
void up_high(void) { for (unsigned i = 0x7ffffff0u; i < 0x80000010u; i++) port = i; }
void up_size(int *a) { for (size_t i = 0; i < 17; i++) a[i] = a[i] * 3; }
void down(int *a) { for (int i = 15; i >= 0; i--) a[i] += i; }
void down_to_one(void) { for (int i = 33; i > 0; i--) port = i; }
void down_while(void) { int n = 12; while (n--) port = n; }
void down_do(void) { unsigned n = 40; do port = n; while (--n); }
void stride(int *a) { for (int i = 0; i < 100; i += 3) a[i] += i; }
void stride_inclusive(int *a) { for (int i = 2; i <= 50; i += 4) a[i] -= i; }
void stride_down(int *a) { for (int i = 99; i > 5; i -= 7) a[i] += i; }
void stride_wide(void) { for (int i = 0; i < 1000000; i += 70000) port = i; }
void stride_global(void) { for (int i = 1; i < 500; i += 5) table[i] += 2; }
void bytes(void) { for (unsigned char i = 0; i < 200; i++) port = i; }
void bytes_wrapping(void) { for (unsigned char i = 250; i != 4; i++) port = i; }
void shorts(void) { for (short i = -5; i < 300; i += 2) port = i; }
void doubling(void) { for (int i = 1; i < 1000; i *= 2) port = i; }
void halving(void) { for (unsigned i = 0x80; i; i >>= 1) port = i; }
void meeting(int *a) { for (int i = 0, j = 20; i < j; i++, j--) a[i] += a[j]; }
void pointer(int *a) { for (int *p = a; p != a + 24; p++) *p += 1; }
void pointer_less(int *a) { for (int *p = a; p < a + 24; p++) *p += 1; }
void pointer_down(int *a) { for (int *p = a + 9; p != a; p--) *p += 1; }
void pointer_stride(int *a) { for (int *p = a; p < a + 25; p += 2) *p += 1; }
void pointer_far(int *a) { for (int *p = a; p != a + 5000; p++) *p += 1; }
void pointer_global(void) { for (short *p = halves; p < halves + 512; p++) *p += 1; }
void pointer_global_down(void) { for (int *p = table + 40; p >= table + 3; p--) *p += 1; }
void structures(void) { for (int i = 0; i < 64; i++) points[i].y += points[i].z; }
int local(void) { int a[20], s = 0; fill(a); for (int i = 0; i < 20; i++) s += a[i] * i; return s; }
void calling(void) { for (int i = 0; i < 6; i++) use(i); }
void branching(int *a) { for (int i = 0; i < 32; i++) if (a[i] & 1) use(i); else port = i; }
void continuing(int *a) { for (int i = 0; i < 18; i++) { if (!a[i]) continue; port = a[i]; } }
void after_call(int *a) { use(0); for (int i = 0; i < 8; i++) a[i] += 5; }
void guarded(int *a, int c) { if (c) for (int i = 0; i < 9; i++) a[i] += c; }
void window(int n) { for (int i = n; i != n + 11; i++) port = i; }
void twice(int *a) { for (int i = 0; i < 5; i++) a[i] += 1; for (int i = 5; i < 30; i++) a[i] *= 3; }
void nested(void) { for (int i = 0; i < 20; i++) for (int j = 0; j < 30; j++) grid[i][j] += i; }
void columns(void) { for (int j = 0; j < 30; j++) for (int i = 0; i < 20; i++) grid[i][j] += j; }
void nested_flat(int *a) { for (int i = 0; i < 6; i++) for (int j = 0; j < 7; j++) *a++ += j; }
void nested_open(int *a, int n) { for (int i = 0; i < n; i++) for (int j = 0; j < 4; j++) a[4 * i + j] += j; }
void triangle(void) { for (int i = 1; i < 13; i++) for (int j = 0; j < i; j++) port = j; }
void filter(int *y, short *x, short *h) {
    for (int i = 0; i < 50; i++) { int s = 0; for (int k = 0; k < 8; k++) s += x[i + k] * h[k]; y[i] = s; }
}
void product(int a[5][6], int b[6][7], int c[5][7]) {
    for (int i = 0; i < 5; i++) for (int j = 0; j < 7; j++) for (int k = 0; k < 6; k++) c[i][j] += a[i][k] * b[k][j];
}
void early_constant(void) { for (int i = 0; i < 100; i++) { port = i; if (i == 41) break; port = 0; } }
int early_data(int *a) { for (int i = 0; i < 100; i++) if (a[i] < 0) return i; return -1; }
void early_inner(int *a) { for (int i = 0; i < 14; i++) for (int j = 0; j < 9; j++) { if (a[j] == i) break; port = j; } }
void open_ended(int *a, int n) { for (int i = 0; i < n; i++) a[i] += i; }
