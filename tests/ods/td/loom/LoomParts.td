// A part, which works only inside LoomOps.td.

def Loom_RestOp : Loom_Op<"rest"> {
  let assemblyFormat = "attr-dict";
}
