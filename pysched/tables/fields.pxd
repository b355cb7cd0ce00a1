cpdef mask_of(bits)
cpdef dict register_set(mask)
cpdef list padded(list values, str limit, filler=*)
cpdef check_limit(str what, items, location=*)
