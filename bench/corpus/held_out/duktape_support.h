/* What the cut-down Duktape still refers to. */

/* Its table of built-in functions is fixed, so those that are left out throw a TypeError. */
#define LEFT_OUT(name) static duk_ret_t duk_bi_##name(duk_context *context) { return DUK_RET_TYPE_ERROR; }
LEFT_OUT(arraybuffer_constructor) LEFT_OUT(arraybuffer_isview) LEFT_OUT(buffer_compare_shared)
LEFT_OUT(buffer_readfield) LEFT_OUT(buffer_slice_shared) LEFT_OUT(buffer_writefield) LEFT_OUT(cbor_decode)
LEFT_OUT(cbor_encode) LEFT_OUT(dataview_constructor) LEFT_OUT(date_constructor) LEFT_OUT(date_constructor_now)
LEFT_OUT(date_constructor_parse) LEFT_OUT(date_constructor_utc) LEFT_OUT(date_prototype_get_shared)
LEFT_OUT(date_prototype_get_timezone_offset) LEFT_OUT(date_prototype_set_shared) LEFT_OUT(date_prototype_set_time)
LEFT_OUT(date_prototype_to_json) LEFT_OUT(date_prototype_toprimitive) LEFT_OUT(date_prototype_tostring_shared)
LEFT_OUT(date_prototype_value_of) LEFT_OUT(duktape_object_act) LEFT_OUT(duktape_object_compact)
LEFT_OUT(duktape_object_dec) LEFT_OUT(duktape_object_enc) LEFT_OUT(duktape_object_fin) LEFT_OUT(duktape_object_gc)
LEFT_OUT(duktape_object_info) LEFT_OUT(function_prototype_hasinstance) LEFT_OUT(math_object_clz32)
LEFT_OUT(math_object_hypot) LEFT_OUT(math_object_imul) LEFT_OUT(math_object_max) LEFT_OUT(math_object_min)
LEFT_OUT(math_object_onearg_shared) LEFT_OUT(math_object_random) LEFT_OUT(math_object_sign)
LEFT_OUT(math_object_twoarg_shared) LEFT_OUT(nodejs_buffer_byte_length) LEFT_OUT(nodejs_buffer_concat)
LEFT_OUT(nodejs_buffer_constructor) LEFT_OUT(nodejs_buffer_copy) LEFT_OUT(nodejs_buffer_fill)
LEFT_OUT(nodejs_buffer_is_buffer) LEFT_OUT(nodejs_buffer_is_encoding) LEFT_OUT(nodejs_buffer_tojson)
LEFT_OUT(nodejs_buffer_tostring) LEFT_OUT(nodejs_buffer_write) LEFT_OUT(performance_now) LEFT_OUT(proxy_constructor)
LEFT_OUT(reflect_object_delete_property) LEFT_OUT(reflect_object_get) LEFT_OUT(reflect_object_has)
LEFT_OUT(reflect_object_set) LEFT_OUT(symbol_constructor_shared) LEFT_OUT(symbol_key_for) LEFT_OUT(symbol_toprimitive)
LEFT_OUT(symbol_tostring_shared) LEFT_OUT(textdecoder_constructor) LEFT_OUT(textdecoder_prototype_decode)
LEFT_OUT(textdecoder_prototype_shared_getter) LEFT_OUT(textencoder_constructor) LEFT_OUT(textencoder_prototype_encode)
LEFT_OUT(textencoder_prototype_encoding_getter) LEFT_OUT(thread_constructor) LEFT_OUT(thread_current)
LEFT_OUT(thread_resume) LEFT_OUT(thread_yield) LEFT_OUT(typedarray_buffer_getter) LEFT_OUT(typedarray_constructor)
LEFT_OUT(typedarray_set) LEFT_OUT(uint8array_allocplain) LEFT_OUT(uint8array_plainof)

static double whole_part(double x) { return (bits_of(x) >> 52 & 2047) < 1075 ? (double)(int64_t)x : x; }
double trunc(double x) { return whole_part(x); }
double floor(double x) { return whole_part(x) > x ? whole_part(x) - 1 : whole_part(x); }
double fmod(double x, double y) { return x - y * whole_part(x / y); } /* exact for 32-bit integers */
double pow(double x, double y) { abort(); }
