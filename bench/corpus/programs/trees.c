/* libbsd's red-black and splay trees: pointer chasing, and branches that are hard to predict. */
#include <stddef.h>
#define LIBBSD_SYS_CDEFS_H /* it wants glibc */
#include <bsd/sys/tree.h>
#include "runtime.h"

struct Node { uint32_t key; RB_ENTRY(Node) balanced; SPLAY_ENTRY(Node) splayed; };
static int compare(struct Node *a, struct Node *b) { return (a->key > b->key) - (a->key < b->key); }

RB_HEAD(Balanced, Node) balanced;
RB_PROTOTYPE(Balanced, Node, balanced, compare)
RB_GENERATE(Balanced, Node, balanced, compare)
SPLAY_HEAD(Splayed, Node) splayed;
SPLAY_PROTOTYPE(Splayed, Node, splayed, compare)
SPLAY_GENERATE(Splayed, Node, splayed, compare)

static struct Node nodes[512];

int main(void) {
    struct Node *node;
    for (int i = 0; i < 512; i++) nodes[i].key = next_random();
    for (int i = 0; i < 3000; i++) {
        node = nodes + (next_random() & 511);
        if (RB_FIND(Balanced, &balanced, node)) RB_REMOVE(Balanced, &balanced, node), SPLAY_REMOVE(Splayed, &splayed, node);
        else RB_INSERT(Balanced, &balanced, node), SPLAY_INSERT(Splayed, &splayed, node);
    }
    RB_FOREACH(node, Balanced, &balanced) mix_word(node->key);
    SPLAY_FOREACH(node, Splayed, &splayed) mix_word(node->key);
    return 0;
}
