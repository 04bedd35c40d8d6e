#ifndef LOOM_BASE
#define LOOM_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Loom_Dialect : Dialect {
  let name = "loom";
  let cppNamespace = "::weaving";
}

class Loom_Op<string name, list<Trait> traits = []> : Op<Loom_Dialect, name, traits>;

def Loom_Shuttle : TypeDef<Loom_Dialect, "Shuttle"> {
  let mnemonic = "shuttle";
  let summary = "a shuttle";
}

def Loom_Spool : TypeDef<Loom_Dialect, "Spool"> {
  let mnemonic = "spool";
  let summary = "a spool";
  let parameters = (ins "::mlir::Type":$type);
  let assemblyFormat = "`<` $type `>`";
}

def Loom_Twist : I32EnumAttr<"Twist", "a twist",
    [I32EnumAttrCase<"left", 0>, I32EnumAttrCase<"right", 1>]> {
  let cppNamespace = "::weaving";
}

def Loom_Finish : I32BitEnumAttr<"Finish", "finishes",
    [I32BitEnumAttrCaseBit<"wash", 0>, I32BitEnumAttrCaseBit<"press", 1>]> {
  let cppNamespace = "::weaving";
  let genSpecializedAttr = 0;
}

def Loom_FinishAttr : EnumAttr<Loom_Dialect, Loom_Finish, "finish"> {
  let assemblyFormat = "`<` $value `>`";
}

#endif
