// Text that crosses to Rust. A wrapper that can fail returns null, or a message that Rust frees.
#pragma once

#include "llvm-c/Core.h"
#include "llvm/Support/Error.h"

inline char *message(const std::string &Text) { return LLVMCreateMessage(Text.c_str()); }

inline char *message(llvm::Error E) { return E ? message(toString(std::move(E))) : nullptr; }
