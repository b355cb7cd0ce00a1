/* libiberty's C++ demangler: a recursive parser and printer. */
#define HAVE_STDLIB_H
#define HAVE_STRING_H
#define HAVE_LIMITS_H
#define HAVE_DECL_BASENAME 1
#include <stdio.h>
#define sprintf(to, format, number) write_decimal(to, number) /* its formats are %d and %ld */
static int write_decimal(char *to, long number) {
    int length = number > 9 ? write_decimal(to, number / 10) : 0;
    to[length++] = '0' + number % 10, to[length] = 0;
    return length;
}
#include "/usr/local/src/pysched-corpus/libiberty/cp-demangle.c"
#include "runtime.h"

static const char *const names[] = {
    "_ZN4game3runERSt6vectorINS_5ActorESaIS1_EERSt3mapIilSt4lessIiESaISt4pairIKilEEEMS1_KFicEPFvzE",
    "_ZN4game5ActorC2Ev",
    "_ZN4game5ActorC5ERKS0_",
    "_ZN4game5ActorC5Ev",
    "_ZN4game5ActorD0Ev",
    "_ZN4game5ActorD1Ev",
    "_ZN4game5ActorD2Ev",
    "_ZN4game5ActorD5Ev",
    "_ZN4game5ActoraSERKS0_",
    "_ZN4game5scaleILi3EiEEDTplmlixfp_Li0Efp0_T_ERAT__T0_S2_",
    "_ZN6__pstl9execution2v1L3parE",
    "_ZN6__pstl9execution2v1L3seqE",
    "_ZN6__pstl9execution2v1L5unseqE",
    "_ZN9__gnu_cxx16__aligned_membufISt4pairIKilEE6_M_ptrEv",
    "_ZN9__gnu_cxx16__aligned_membufISt4pairIKilEE7_M_addrEv",
    "_ZN9__gnu_cxx17__normal_iteratorIPN4game5ActorESt6vectorIS2_SaIS2_EEEC1ERKS3_",
    "_ZN9__gnu_cxx17__normal_iteratorIPN4game5ActorESt6vectorIS2_SaIS2_EEEC2ERKS3_",
    "_ZN9__gnu_cxx17__normal_iteratorIPN4game5ActorESt6vectorIS2_SaIS2_EEEC5ERKS3_",
    "_ZN9__gnu_cxx17__normal_iteratorIPN4game5ActorESt6vectorIS2_SaIS2_EEEmmEv",
    "_ZN9__gnu_cxx17__normal_iteratorIPN4game5ActorESt6vectorIS2_SaIS2_EEEppEv",
    "_ZNSt10_Head_baseILm1ESt14default_deleteIN4game5ActorEELb1EEC1Ev",
    "_ZNSt10unique_ptrIN4game5ActorESt14default_deleteIS1_EE11get_deleterEv",
    "_ZNSt10unique_ptrIN4game5ActorESt14default_deleteIS1_EED2Ev",
    "_ZNSt11_Tuple_implILm0EJOiEE7_M_headERS1_",
    "_ZNSt11_Tuple_implILm0EJPN4game5ActorESt14default_deleteIS1_EEEC1Ev",
    "_ZNSt16allocator_traitsISaISt13_Rb_tree_nodeISt4pairIKilEEEE8allocateERS5_m",
    "_ZTVN10__cxxabiv117__class_type_infoE",
    "_ZTVN4game5ActorE",
    "_ZZN4game3runERSt6vectorINS_5ActorESaIS1_EERSt3mapIilSt4lessIiESaISt4pairIKilEEEMS1_KFicEPFvzEE1a",
};

static void take(const char *text, size_t length, void *opaque) { mix(text, length); }

int main(void) {
    for (int i = 0; i < 160; i++) {
        const char *name = names[next_random() % (sizeof names / sizeof *names)];
        if (!cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, take, NULL)) return 1;
    }
    return 0;
}
