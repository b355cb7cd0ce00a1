/* The Duktape JavaScript engine compiles and runs a script. It is cut down to fit a PlayStation. */
#undef __linux
#undef __linux__
#undef linux
#undef __unix
#undef __unix__
#undef unix
#define DUK_COMPILING_DUKTAPE
#include "/usr/share/duktape/duktape.h"
#include "duktape_options.h"
#include "/usr/share/duktape/duktape.c"
#include "duktape_support.h"
#include "runtime.h"

static const char script[] =
    "function Queue() { this.items = []; }\n"
    "Queue.prototype.add = function (item) {\n"
    "  var at = this.items.length;\n"
    "  while (at > 0 && this.items[at - 1].cost > item.cost) at--;\n"
    "  this.items.splice(at, 0, item);\n"
    "};\n"
    "var counts = {}, queue = new Queue(), hash = 0;\n"
    "text.split(' ').forEach(function (word) { counts[word] = (counts[word] | 0) + 1; });\n"
    "for (var word in counts) queue.add({name: word.toUpperCase(), cost: counts[word] * word.length});\n"
    "var copy = JSON.parse(JSON.stringify(queue.items.slice(-6)));\n"
    "for (var i = 0; i < text.length; i += 3) {\n"
    "  switch (i & 3) { case 0: hash ^= i << 4; break; default: hash = (hash * 31 + text.charCodeAt(i)) & 0xffff; }\n"
    "}\n"
    "copy.map(function (item) { return item.name + ':' + item.cost; }).sort().join() + hash +\n"
    "  text.replace(/([aeiou])(l|n)/g, '$2$1').substring(0, 60);\n";

int main(void) {
    char text[64];
    duk_context *context = duk_create_heap_default();
    fill_text(text, sizeof text);
    duk_push_lstring(context, text, sizeof text);
    duk_put_global_string(context, "text");
    duk_eval_string(context, script);
    const char *result = duk_require_string(context, -1);
    mix(result, strlen(result));
    return 0;
}
