extern int ext(int); extern void use(void*); __thread int tl; extern __thread int etl; static int arr[64]; volatile int vg;
int sw(int x,int*p){switch(x){case 0:return p[0]+1;case 1:return p[3]*3;case 2:return ext(4)+1;case 3:return p[1]^p[2];case 4:return 77;case 5:return p[9]-1;case 6: ext(1);default:return 0;}}
int swloop(unsigned char*c,int*p){int s=0;for(;;){switch(*c++){case 0:return s;case 1:s+=*p++;break;case 2:s*=3;break;case 3:s=ext(s);break;case 4:s^=p[2];break;case 5:s-=9;break;case 6:s<<=1;break;}}}
int tls(int x){return tl+etl+x+arr[x];}
int buf(int n){char b[40];use(b);return b[n]+arr[3];}
int vla(int n){int b[n];use(b);return b[1]+b[2];}
int big(int n){char b[70000];use(b);return b[n];}
int dv(int a,int b){arr[a]=b;return a/b+a%b;}
double fp(double a,float b){return a*1.5+b*2.25f;}
int cold(int*p){if(__builtin_expect(!p,0))__builtin_trap();return p[0]+p[1];}
int ind(int(*f)(int),int*p){return f(p[0]+p[1]);}
static int(*const tab[])(int)={tls,buf,vla};
int viatab(int i){return tab[i](i)+1;}
struct o{int(*f)(int);int n;}; void mk(struct o*o,int n){o->f=tls;o->n=n*2+1;} int go(struct o*o){return o->f(o->n)+1;}
int sel(int c,int x){return (c?tls:buf)(x)+1;}
int cg(unsigned char*c,int*p){static void*t[]={&&a,&&b,&&d};int s=0;goto*t[*c++];a:s+=*p++;goto*t[*c++];b:s*=p[1];goto*t[*c++];d:return s;}
static struct {int(*f)(int);int count;} counted[]={{tls,0},{buf,0}};
int count(int i){counted[i].count++;return counted[i].f(i)+1;}
void maybe(struct o*o,int c){o->f=c?tls:0;o->n=o[1].f==buf;}

typedef void (*end)(void *); void release(void *); void give(void *, end);
void borrowed(unsigned char *p){give(p,p[8]?release:(end)-1);}
void walk(struct o*o,unsigned flags){o->f=flags&0x80000?0:tls;}
