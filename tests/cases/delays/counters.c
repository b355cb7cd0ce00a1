volatile int n;
struct timer { int limit; volatile int ticks; } timer;
void global(int k) { for (n = 0; n < k; n++); }
void scaled(int ms) { for (volatile int i = 0; i < ms * 1237; i++); }
void wide(int k) { for (volatile long long i = 0; i < k; i++); }
void local_static(int k) { static volatile int c; c = k; while (c--); }
void pointer(volatile int *p) { while ((*p)--); }
void product(int a, int b) { for (volatile int i = 0; i < a * b; i++); }
void quotient(int a, int b) { for (volatile int i = 0; i < a / b; i++); }
void member(void) { for (timer.ticks = 0; timer.ticks < timer.limit; timer.ticks++); }
void element(volatile int *p, int k) { while (p[k]--); }
void stride(int k, int step) { for (volatile int i = 0; i < k; i += step); }
#if defined __mips_hard_float || defined __riscv_flen
void real(float k, float step) { for (volatile float x = 0; x < k; x += step); }
#endif
