// Queries and edits of IR that the C API lacks. src/ffi.rs declares and documents them.

#include "message.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

static char *refusal(InlineResult Result) {
  return Result.isSuccess() ? nullptr : message(Result.getFailureReason());
}

static AttributeList keepParameters(LLVMContext &C, AttributeList List, ArrayRef<unsigned> Kept) {
  SmallVector<AttributeSet> Parameters;
  for (unsigned Index : Kept)
    Parameters.push_back(List.getParamAttrs(Index));
  return AttributeList::get(C, List.getFnAttrs(), List.getRetAttrs(), Parameters);
}

extern "C" {

void tracera_delete_body(LLVMValueRef F) { unwrap<Function>(F)->deleteBody(); }

char *tracera_why_not_inlinable(LLVMValueRef F) {
  return refusal(isInlineViable(*unwrap<Function>(F)));
}

char *tracera_inline_call(LLVMValueRef Call) {
  InlineFunctionInfo Info;
  return refusal(InlineFunction(*unwrap<CallBase>(Call), Info, /*MergeAttributes=*/true));
}

bool tracera_has_exact_definition(LLVMValueRef F) {
  return unwrap<Function>(F)->hasExactDefinition();
}

bool tracera_is_removable_if_unused(LLVMValueRef I) {
  return wouldInstructionBeTriviallyDead(unwrap<Instruction>(I));
}

bool tracera_is_lifetime_marker(LLVMValueRef I) {
  return unwrap<Instruction>(I)->isLifetimeStartOrEnd();
}

unsigned tracera_operand_index(LLVMUseRef U) { return unwrap(U)->getOperandNo(); }

void tracera_allow_poison_argument(LLVMValueRef V, unsigned Index) {
  auto *Call = unwrap<CallBase>(V);
  AttributeMask Promises = AttributeFuncs::getUBImplyingAttributes();
  Call->removeParamAttrs(Index, Promises);
  Call->getCalledFunction()->removeParamAttrs(Index, Promises);
}

LLVMValueRef tracera_scratch_for_byval(LLVMValueRef V, unsigned Index) {
  auto *Call = unwrap<CallBase>(V);
  Type *Copied = Call->getParamByValType(Index);
  if (!Copied)
    return nullptr;
  BasicBlock &Entry = Call->getFunction()->getEntryBlock();
  IRBuilder<> Builder(&Entry, Entry.begin());
  AllocaInst *Scratch = Builder.CreateAlloca(Copied);
  Scratch->setAlignment(std::max(Scratch->getAlign(), Call->getParamAlign(Index).valueOrOne()));
  return wrap(Builder.CreateAddrSpaceCast(Scratch, Call->getArgOperand(Index)->getType()));
}

LLVMValueRef tracera_move_function(LLVMValueRef V, LLVMTypeRef Type, const unsigned *Kept,
                                   size_t Count) {
  auto *Old = unwrap<Function>(V);
  auto *New = Function::Create(unwrap<FunctionType>(Type), Old->getLinkage(), Old->getAddressSpace());
  Old->getParent()->getFunctionList().insert(Old->getIterator(), New);
  New->takeName(Old);
  New->copyAttributesFrom(Old);
  New->setAttributes(keepParameters(Old->getContext(), Old->getAttributes(), {Kept, Count}));
  New->setComdat(Old->getComdat());
  New->copyMetadata(Old, 0);
  New->splice(New->begin(), Old);
  for (unsigned Index = 0; Index < Count; ++Index)
    New->getArg(Index)->takeName(Old->getArg(Kept[Index]));
  return wrap(New);
}

LLVMValueRef tracera_copy_call(LLVMValueRef V, LLVMValueRef Callee, const unsigned *Kept,
                               size_t Count) {
  auto *Old = unwrap<CallBase>(V);
  auto *F = unwrap<Function>(Callee);
  SmallVector<Value *> Arguments;
  for (unsigned Index : ArrayRef(Kept, Count))
    Arguments.push_back(Old->getArgOperand(Index));
  SmallVector<OperandBundleDef> Bundles;
  Old->getOperandBundlesAsDefs(Bundles);
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(Old)) {
    New = InvokeInst::Create(F, Invoke->getNormalDest(), Invoke->getUnwindDest(), Arguments,
                             Bundles, "", Old->getIterator());
  } else {
    auto *Call = CallInst::Create(F, Arguments, Bundles, "", Old->getIterator());
    Call->setTailCallKind(cast<CallInst>(Old)->getTailCallKind());
    New = Call;
  }
  New->takeName(Old);
  New->setCallingConv(Old->getCallingConv());
  New->setAttributes(keepParameters(Old->getContext(), Old->getAttributes(), {Kept, Count}));
  New->copyIRFlags(Old);
  New->copyMetadata(*Old);
  return wrap(New);
}

const char *tracera_metadata_kind_name(LLVMContextRef C, unsigned Kind, size_t *Length) {
  SmallVector<StringRef, 64> Names;
  unwrap(C)->getMDKindNames(Names);
  *Length = Names[Kind].size();
  return Names[Kind].data();
}

LLVMMetadataRef tracera_get_metadata(LLVMValueRef F, unsigned Kind) {
  return wrap(unwrap<Function>(F)->getMetadata(Kind));
}

void tracera_destroy_constant(LLVMValueRef C) { unwrap<Constant>(C)->destroyConstant(); }

void tracera_clear_named_metadata(LLVMNamedMDNodeRef Node) { unwrap(Node)->clearOperands(); }

} // extern "C"
