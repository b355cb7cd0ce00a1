struct A{virtual int f(int);virtual int g(int);int x;int h(int);}; struct B{virtual int k(int);int y;}; struct D:A,B{int k(int)override;}; int D::k(int a){return a+x+y;}
int ext(int); struct G{~G();};
int t(int a){G g;try{return ext(a);}catch(int e){return e;}}
int sw(int x,int*p){switch(x){case 0:return p[0]+1;case 1:return p[3]*3;case 2:return p[5]+1;case 3:return p[1]^p[2];case 4:return 77;case 5:return p[9]-1;default:return 0;}}
int plain(int*p){return p[0]+p[1]*p[2];}
int pm(A*a,int(A::*m)(int)){return (a->*m)(1)+1;}
static int init=ext(3); int st(){static int z=ext(2);return z+init;}
