#define N __attribute__((noinline))
static N long g(long a0,long a1,long a2,long a3,long a4,long a5) { return ((((((((((a0)+a1))^a2))^a3))+a4))+a5); }
N long f(volatile long *p, long x) { long a = x*x, b = p[0]*p[1]+p[2]; p[0] = b; p[1] += p[2]; p[3] += p[4]; return g(p[3],p[6],p[3]+p[2],x+3,x,x) + 1; }
long v[8] = {3, 5, 7, 11, 13, 17, 19, 23};
int main(void) { return f(v, v[2]) & 255; }
