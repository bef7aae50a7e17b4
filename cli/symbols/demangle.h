/* Symbols as people write them. Results have no symbol version, are clean, and are the caller's to free. */
#pragma once

/* Demangled if it is C++ or Rust, with no parameter list. */
char *symbol_readable(const char *name);

/* The same with a C++ function's parameters and qualifiers, as in "Cart::add(int) const". */
char *symbol_signature(const char *name);
