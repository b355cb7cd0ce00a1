int ext(int);
int sw(int x, int *p) { switch (x) { case 0: return p[0] + 1; case 1: return p[3] * 3; case 2: return ext(4) + 1; case 3: return p[1] ^ p[2]; case 4: return 77; case 5: return p[9] - 1; default: return 0; } }
int other(int *p) { return p[0] + p[1]; }
int loop(unsigned char *c, int s) { for (;;) switch (*c++) { case 0: return s; case 1: s++; break; case 2: s *= 3; break; case 3: s = ext(s); break; case 4: s ^= 2; break; case 5: s -= 9; } }
