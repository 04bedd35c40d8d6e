include "loom/LoomBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "loom/LoomParts.td"

def Loom_PlyOp : Loom_Op<"ply", [Pure, Commutative, SameOperandsAndResultType]> {
  let summary = "Twists two threads into one";
  let description = [{
    The *second* thread wraps <the first>.

    Only the paragraph above is kept.
  }];
  let arguments = (ins SignlessIntegerLike:$a, SignlessIntegerLike:$b,
                       DefaultValuedAttr<Loom_Twist, "Twist::left">:$twist);
  let results = (outs SignlessIntegerLike:$thread);
  let assemblyFormat = "$a `,` $b (`twist` $twist^)? attr-dict `:` type($thread)";
}

def Loom_DyeOp : Loom_Op<"dye", [DestinationStyleOpInterface, Pure,
                                 AllTypesMatch<["vat", "result"]>]> {
  let arguments = (ins RankedTensorOf<[F32]>:$cloth, AnyRankedTensor:$vat,
                       ConfinedAttr<I64Attr, [IntMinValue<1>]>:$dips);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$dips `dips` $cloth `into` $vat attr-dict `:` type($cloth) `,` type($vat)";
  let extraClassDeclaration = [{
    ::mlir::MutableOperandRange getDpsInitsMutable() { return getVatMutable(); }
  }];
}

def Loom_RowOp : Loom_Op<"row", [Pure]> {
  let arguments = (ins Index:$pick);
  let results = (outs Index:$row);
  let assemblyFormat = "$pick attr-dict";
}

def Loom_DivideOp : Loom_Op<"divide", [NoMemoryEffect]> {
  let arguments = (ins Index:$a, Index:$b);
  let results = (outs Index);
  let assemblyFormat = "operands attr-dict";
}

def Loom_WeaveOp : Loom_Op<"weave", [AttrSizedOperandSegments]> {
  let arguments = (ins Variadic<AnyFloat>:$warp, Optional<Index>:$width, UnitAttr:$tight,
                       OptionalAttr<Loom_FinishAttr>:$finish,
                       OptionalAttr<DenseI64ArrayAttr>:$pattern);
  let assemblyFormat = [{
    oilist(`warp` `(` $warp `:` type($warp) `)` | `width` $width | `tight` $tight
           | `finish` $finish | `pattern` $pattern) attr-dict
  }];
}

def Loom_PickOp : Loom_Op<"pick", [TypesMatchWith<"the result is an element", "from", "result",
    "::llvm::cast<::mlir::ShapedType>($_self).getElementType()">]> {
  let arguments = (ins Arg<AnyMemRef, "", [MemRead]>:$from);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$from attr-dict `:` type($from)";
}

def Loom_CutOp : Loom_Op<"cut", [AllElementTypesMatch<["whole", "piece"]>]> {
  let arguments = (ins 2DTensorOf<[AnyType]>:$whole, Variadic<Index>:$at,
                       DenseI64ArrayAttr:$static_at);
  let results = (outs AnyTensor:$piece);
  let assemblyFormat = [{
    $whole custom<DynamicIndexList>($at, $static_at) attr-dict `:` type($whole) `to` type($piece)
  }];
}

def Loom_ThrowOp : Loom_Op<"throw"> {
  let arguments = (ins Loom_Shuttle:$shuttle, Loom_Spool:$spool);
  let assemblyFormat = "$shuttle `with` $spool attr-dict `:` type($spool)";
}

def Loom_UnwindOp : Loom_Op<"unwind", [TypesMatchWith<"it holds the result", "spool", "result",
    "::llvm::cast<SpoolType>($_self).getType()">]> {
  let arguments = (ins Loom_Spool:$spool);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$spool attr-dict `:` type($spool)";
}

def Loom_MeasureOp : Loom_Op<"measure", [Pure, DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  let arguments = (ins AnyType:$input);
  let results = (outs AnyType:$length);
  let assemblyFormat = "$input attr-dict `:` type($input)";
}

def Loom_KnotOp : Loom_Op<"knot", [Pure]> {
  let arguments = (ins I32:$thread, ArrayAttr:$loops);
  let results = (outs AnyFloat:$knot);
  let assemblyFormat = "$thread custom<Loops>($loops) attr-dict `->` type($knot)";
}

def Loom_TangleOp : Loom_Op<"tangle", [Pure]> {
  let summary = "Has a parser in C++";
  let arguments = (ins AnyType:$a, AnyType:$b);
  let results = (outs AnyType:$mess);
  let hasCustomAssemblyFormat = 1;
}

def Loom_BlendOp : Loom_Op<"blend"> {
  let arguments = (ins F32:$a, F32:$b);
  let results = (outs F32:$blend);
  let hasCustomAssemblyFormat = 1;
}

def Loom_ConstantOp : Loom_Op<"constant", [Pure, ConstantLike]> {
  let arguments = (ins AnyAttr:$value);
  let results = (outs AnyType:$result);
  let hasCustomAssemblyFormat = 1;
}

def Loom_SpinOp : Loom_Op<"spin"> {
  let arguments = (ins Loom_Shuttle:$shuttle, I32:$turns);
  let results = (outs Loom_Shuttle:$result);
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ParseResult SpinOp::parse(OpAsmParser &p, OperationState &s) {
      return parseDefaultTorchOp(p, s, 2, 1);
    }
  }];
}

def Loom_EndOp : Loom_Op<"end", [Pure, Terminator, ParentOneOf<["ShiftOp", "DraftOp"]>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Loom_ShiftOp : Loom_Op<"shift", [SingleBlockImplicitTerminator<"EndOp">, OpAsmOpInterface]> {
  let regions = (region SizedRegion<1>:$day, AnyRegion:$night);
  let assemblyFormat = "$day (`then` $night^)? attr-dict";
  let extraClassDeclaration = [{
    static ::llvm::StringRef getDefaultDialect() { return "loom"; }
  }];
}

def Loom_MillOp : Loom_Op<"mill", [IsolatedFromAbove, Symbol, SymbolTable, NoTerminator,
                                   RegionKindInterface]> {
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region AnyRegion:$body);
  let assemblyFormat = "$sym_name attr-dict-with-keyword $body";
}

def Loom_DraftOp : Loom_Op<"draft", [FunctionOpInterface, IsolatedFromAbove]> {
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type);
  let regions = (region AnyRegion:$body);
  let hasCustomAssemblyFormat = 1;
}

def Loom_FoldOp : Loom_Op<"fold", [ResultsBroadcastableShape]> {
  let arguments = (ins AnyTensor:$cloth, AnyInteger:$layers);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = [{
    $cloth `,` $layers attr-dict `->` type($result) custom<Sizes>(type($cloth), type($layers))
  }];
}

def Loom_FrameOp : Loom_Op<"frame", [NoRegionArguments, NoTerminator]> {
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict";
}

def Loom_JumpOp : Loom_Op<"jump", [Terminator]> {
  let successors = (successor AnySuccessor:$to);
  let assemblyFormat = "$to attr-dict";
}
