// The parts of LLVM's pass manager that the C API lacks. src/ffi.rs declares and documents them.

#include "message.h"

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

// How LLVM reaches the passes written in Rust.
struct Callbacks {
  void *State;
  void *(*Create)(void *State, const char *Text, size_t Length);
  bool (*Run)(void *State, void *Pass, LLVMModuleRef M);
  void (*Destroy)(void *Pass);
};

struct Tuning {
  unsigned OptLevel;
  unsigned SizeLevel;
  int InlineThreshold;
  bool LoopVectorize;
  bool SlpVectorize;
};

namespace {

// Implements the interface itself, since `PassInfoMixin` allows only one name per C++ class.
struct RustPass : detail::PassConcept<Module, ModuleAnalysisManager> {
  Callbacks Rust;
  void *Pass;
  std::string Text;

  RustPass(Callbacks Rust, void *Pass, StringRef Text) : Rust(Rust), Pass(Pass), Text(Text) {}
  ~RustPass() override { Rust.Destroy(Pass); }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) override {
    if (!Rust.Run(Rust.State, Pass, wrap(&M)))
      return PreservedAnalyses::all();
    return PreservedAnalyses::none();
  }
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) override { OS << Text; }
  StringRef name() const override { return StringRef(Text).split('<').first; }
  bool isRequired() const override { return true; }
};

// Only a pass manager may hold a `PassConcept`; adding one manager to another moves its passes.
struct SinglePass : ModulePassManager {
  explicit SinglePass(std::unique_ptr<RustPass> Pass) { Passes.push_back(std::move(Pass)); }
};

OptimizationLevel levelOf(const Tuning &T) {
  if (T.SizeLevel)
    return T.SizeLevel == 1 ? OptimizationLevel::Os : OptimizationLevel::Oz;
  const OptimizationLevel Levels[] = {OptimizationLevel::O0, OptimizationLevel::O1,
                                      OptimizationLevel::O2, OptimizationLevel::O3};
  return Levels[T.OptLevel];
}

PipelineTuningOptions optionsOf(const Tuning &T) {
  PipelineTuningOptions Options;
  Options.InlinerThreshold = T.InlineThreshold;
  Options.LoopVectorization = T.LoopVectorize;
  Options.SLPVectorization = T.SlpVectorize;
  return Options;
}

} // namespace

// The members refer to those above them, so their order matters.
struct Manager {
  OptimizationLevel Level;
  TargetLibraryInfoImpl Library;
  PassInstrumentationCallbacks Hooks;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  StandardInstrumentations Instruments;
  PassBuilder Builder;
  ModulePassManager ModulePasses;
  FunctionPassManager FunctionPasses;

  Manager(Module &M, TargetMachine *TM, const Tuning &T)
      : Level(levelOf(T)), Library(M.getTargetTriple()), Instruments(M.getContext(), false),
        Builder(TM, optionsOf(T), std::nullopt, &Hooks) {
    Instruments.registerCallbacks(Hooks, &MAM);
  }
};

extern "C" {

void tracera_register_passes(PassBuilder *Builder, Callbacks Rust) {
  Builder->registerPipelineParsingCallback(
      [Rust](StringRef Text, ModulePassManager &Passes,
             ArrayRef<PassBuilder::PipelineElement> Inner) {
        void *Pass = Inner.empty() ? Rust.Create(Rust.State, Text.data(), Text.size()) : nullptr;
        if (Pass)
          Passes.addPass<ModulePassManager>(SinglePass(std::make_unique<RustPass>(Rust, Pass, Text)));
        return Pass != nullptr;
      });
}

void tracera_name_pass(PassBuilder *Builder, const char *Name, size_t Length) {
  if (auto *Hooks = Builder->getPassInstrumentationCallbacks())
    Hooks->addClassToPassName(StringRef(Name, Length), StringRef(Name, Length));
}

void tracera_at_pipeline_start(PassBuilder *Builder, void (*Add)(PassBuilder *, ModulePassManager *)) {
  Builder->registerPipelineStartEPCallback(
      [=](ModulePassManager &Passes, OptimizationLevel) { Add(Builder, &Passes); });
}

char *tracera_parse_passes(PassBuilder *Builder, ModulePassManager *Passes, const char *Text,
                           size_t Length) {
  ModulePassManager Parsed;
  Error E = Builder->parsePassPipeline(Parsed, StringRef(Text, Length));
  if (!E)
    Passes->addPass(std::move(Parsed));
  return message(std::move(E));
}

Manager *tracera_manager_new(LLVMModuleRef M, TargetMachine *TM, const Tuning *T) {
  return new Manager(*unwrap(M), TM, *T);
}

void tracera_manager_free(Manager *P) {
  // Prints only under -time-passes, whose report would otherwise wait for `llvm_shutdown`.
  P->Instruments.getTimePasses().print();
  delete P;
}

PassBuilder *tracera_manager_builder(Manager *P) { return &P->Builder; }

ModulePassManager *tracera_manager_passes(Manager *P) { return &P->ModulePasses; }

void tracera_disable_all_builtins(Manager *P) { P->Library.disableAllFunctions(); }

void tracera_disable_builtin(Manager *P, unsigned Index) {
  P->Library.setUnavailable(LibFunc(Begin_LibFunc + Index));
}

void tracera_register_analyses(Manager *P) {
  // The first registration of an analysis wins, so ours goes before the default one.
  P->FAM.registerPass([P] { return TargetLibraryAnalysis(P->Library); });
  P->Builder.registerModuleAnalyses(P->MAM);
  P->Builder.registerCGSCCAnalyses(P->CGAM);
  P->Builder.registerFunctionAnalyses(P->FAM);
  P->Builder.registerLoopAnalyses(P->LAM);
  P->Builder.crossRegisterProxies(P->LAM, P->FAM, P->CGAM, P->MAM);
}

void tracera_add_module_pipeline(Manager *P) {
  P->ModulePasses.addPass(P->Builder.buildPerModuleDefaultPipeline(P->Level));
}

void tracera_add_function_pipeline(Manager *P) {
  P->FunctionPasses.addPass(
      P->Builder.buildFunctionSimplificationPipeline(P->Level, ThinOrFullLTOPhase::None));
}

void tracera_nest_function_passes(Manager *P) {
  P->ModulePasses.addPass(createModuleToFunctionPassAdaptor(std::move(P->FunctionPasses)));
}

char *tracera_describe_passes(Manager *P) {
  std::string Text;
  raw_string_ostream OS(Text);
  P->ModulePasses.printPipeline(OS, [P](StringRef Class) {
    StringRef Name = P->Hooks.getPassNameForClassName(Class);
    return Name.empty() ? Class : Name;
  });
  return message(Text);
}

void tracera_run_module_passes(Manager *P, LLVMModuleRef M) {
  P->ModulePasses.run(*unwrap(M), P->MAM);
}

void tracera_run_function_passes(Manager *P, LLVMValueRef F) {
  P->FunctionPasses.run(*unwrap<Function>(F), P->FAM);
  // The caller may edit or delete the function before the next run.
  P->FAM.clear();
}

} // extern "C"
