// Joins the modules of a program for the analysis. src/ffi.rs declares and documents it.

#include "message.h"

#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;

namespace {

// Without a handler LLVM prints the linker's warnings, and ends the process at its first error.
struct KeepErrors : DiagnosticHandler {
  std::string &Text;

  explicit KeepErrors(std::string &Text) : Text(Text) {}

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    raw_string_ostream OS(Text);
    DiagnosticPrinterRawOStream Printer(OS);
    if (Info.getSeverity() == DS_Error)
      Info.print(Printer);
    return true;
  }
};

} // namespace

extern "C" char *tracera_join(LLVMModuleRef Whole, LLVMModuleRef *Parts, size_t Count, size_t Own) {
  Module &M = *unwrap(Whole);
  std::string Errors;
  M.getContext().setDiagnosticHandler(std::make_unique<KeepErrors>(Errors));
  // One linker serves all parts, since making one takes time in proportion to the module so far.
  Linker Joiner(M);
  std::vector<std::string> Borrowed;
  for (size_t I = 0; I < Count; I++) {
    std::unique_ptr<Module> Part(unwrap(Parts[I]));
    // The real linker has accepted these parts, whatever their flags and duplicates.
    if (NamedMDNode *Flags = Part->getModuleFlagsMetadata())
      Part->eraseNamedMetadata(Flags);
    for (GlobalObject &G : Part->global_objects())
      G.setComdat(nullptr);
    for (GlobalValue &G : Part->global_values()) {
      if (G.isDeclarationForLinker() || G.hasLocalLinkage() || G.hasAppendingLinkage())
        continue;
      GlobalValue *Earlier = M.getNamedValue(G.getName());
      bool IsTaken = Earlier && !Earlier->isDeclarationForLinker() && !Earlier->hasLocalLinkage();
      if (IsTaken && !Earlier->isWeakForLinker())
        G.setLinkage(GlobalValue::WeakAnyLinkage);
      else if (!IsTaken && I >= Own)
        Borrowed.push_back(G.getName().str());
    }
    if (Errors.empty())
      Joiner.linkInModule(std::move(Part));
  }
  for (const std::string &Name : Borrowed)
    if (GlobalValue *G = M.getNamedValue(Name); G && !G->isDeclarationForLinker())
      G->setLinkage(GlobalValue::InternalLinkage);
  M.getContext().setDiagnosticHandler(std::make_unique<DiagnosticHandler>());
  return Errors.empty() ? nullptr : message(Errors);
}
