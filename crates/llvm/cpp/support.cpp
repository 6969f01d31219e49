// Reading modules, LLVM's options, and facts about targets. src/ffi.rs declares and documents them.

#include "message.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/AsmParser/LLParser.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/AutoUpgrade.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

// As in `opt`, a module that names a target but no data layout gets the target's.
static std::optional<std::string> inferLayout(StringRef Name, StringRef Layout) {
  Triple T(Name);
  std::string Ignored;
  if (!Layout.empty() || !TargetRegistry::lookupTarget(T, Ignored))
    return std::nullopt;
  return T.computeDataLayout();
}

extern "C" {

char *tracera_parse_text(LLVMModuleRef M, const char *Text, size_t Length, int *Line, int *Column) {
  StringRef Source(Text, Length);
  SourceMgr Sources;
  Sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(Source), SMLoc());
  SMDiagnostic Problem;
  // Upgrading debug info aborts on a module that does not verify, so it is a step of its own.
  if (!LLParser(Source, Sources, Problem, unwrap(M), nullptr, unwrap(M)->getContext())
           .Run(/*UpgradeDebugInfo=*/false, inferLayout))
    return nullptr;
  *Line = Problem.getLineNo();
  *Column = Problem.getColumnNo() + 1;
  return message(Problem.getMessage().str());
}

char *tracera_verify_code(LLVMModuleRef M) {
  std::string Text;
  raw_string_ostream OS(Text);
  bool BrokenDebugInfo;
  return verifyModule(*unwrap(M), &OS, &BrokenDebugInfo) ? message(Text) : nullptr;
}

void tracera_upgrade_debug_info(LLVMModuleRef M) { UpgradeDebugInfo(*unwrap(M)); }

bool tracera_is_bitcode(const unsigned char *Bytes, size_t Length) {
  return Length >= 4 && isBitcode(Bytes, Bytes + Length);
}

char *tracera_parse_bitcode(LLVMContextRef C, const char *Bytes, size_t Length, const char *Name,
                            LLVMModuleRef *Out) {
  auto M = parseBitcodeFile(MemoryBufferRef(StringRef(Bytes, Length), Name), *unwrap(C),
                            ParserCallbacks(inferLayout));
  if (M)
    *Out = wrap(M->release());
  return message(M.takeError());
}

char *tracera_parse_options(int Count, const char *const *Arguments) {
  std::string Text;
  raw_string_ostream OS(Text);
  return cl::ParseCommandLineOptions(Count, Arguments, "", &OS) ? nullptr : message(Text);
}

const char *tracera_builtin_name(unsigned Index, size_t *Length) {
  if (Index >= End_LibFunc - Begin_LibFunc)
    return nullptr;
  StringRef Name = TargetLibraryInfo::getStandardName(LibFunc(Begin_LibFunc + Index));
  *Length = Name.size();
  return Name.data();
}

bool tracera_is_cpu(const Target *T, const char *Name, const char *Cpu) {
  std::unique_ptr<MCSubtargetInfo> Info(T->createMCSubtargetInfo(Triple(Name), "", ""));
  return Info && Info->isCPUStringValid(Cpu);
}

char *tracera_demangle(const char *Name, size_t Length) {
  return message(demangle(std::string_view(Name, Length)));
}

void tracera_emit_error(LLVMModuleRef M, const char *Text, size_t Length) {
  unwrap(M)->getContext().emitError(StringRef(Text, Length));
}

} // extern "C"
