void use(int *);
int mix(volatile int *k) { int s = k[0]; s ^= k[1]; s += k[2]; s ^= k[3]; return s; }
int pick(volatile int *k, int n) { int s = k[0]; s ^= k[1]; s += k[2]; return n ? s ^ k[3] : s; }
void stir(volatile int *k) { k[0] += k[1]; k[2] += k[3]; k[4] += k[5]; }
float scale(volatile float *k) { float s = k[0]; s += k[1]; s *= k[2]; return s + k[3]; }
void pass(volatile int *k) { int b[8]; b[0] = k[0] + k[1]; b[1] = k[2] + k[3]; use(b); use(0); }
