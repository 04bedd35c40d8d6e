"""The lark grammar of types, attributes, affine maps and locations.

This is the context-free part of MLIR. An op's own syntax depends on its declaration, so
`assembly` reads that and hands each type or attribute here. Its `lexer` supplies the terminals.
"""

GRAMMAR = r"""
?start: attribute

?attribute: type
    | NUMBER [":" type]                                 -> number
    | STRING [":" type]                                 -> string
    | DIALECT_ATTR [":" type]                           -> dialect_attribute
    | RESOLVED_ATTR                                     -> resolved
    | SYMBOL ("::" SYMBOL)*                             -> symbol
    | "[" _attributes? "]"                              -> array
    | "{" (entry ("," entry)*)? "}"                     -> dictionary
    | DENSE ":" type                                    -> dense
    | "dense_resource<" (NAME | STRING) ">" ":" type    -> dense_resource
    | SPARSE ":" type                                   -> sparse
    | "array<" type (":" element ("," element)*)? ">"   -> dense_array
    | "strided<" strides ["," NAME ":" size] ">"        -> strided
    | "distinct[" NUMBER "]" "<" [attribute] ">"        -> distinct
    | "affine_map<" inputs "->" "(" _sums? ")" ">"      -> affine_map
    | "affine_set<" inputs ":" "(" _constraints? ")" ">" -> affine_set
    | "loc(" location ")"                               -> location_attribute
_attributes: attribute ("," attribute)*
entry: (NAME | STRING) ["=" attribute]
?element: NUMBER | NAME
strides: "[" (size ("," size)*)? "]"
?size: NUMBER | QUESTION

?type: plain_type
    | types "->" (plain_type | types)                   -> function_type
types: "(" (type ("," type)*)? ")"
?plain_type: NAME                                       -> keyword
    | RESOLVED_TYPE                                     -> resolved
    | "tensor<" SHAPE type ["," attribute] ">"          -> tensor
    | "memref<" SHAPE type ("," attribute)* ">"         -> memref
    | "vector<" SHAPE type ">"                          -> vector
    | "complex<" type ">"                               -> complex
    | "tuple<" (type ("," type)*)? ">"                  -> tuple_type

inputs: "(" names ")" ["[" names "]"]
names: (NAME ("," NAME)*)?
_sums: sum ("," sum)*
_constraints: constraint ("," constraint)*
constraint: sum COMPARISON sum
?sum: product
    | sum "+" product                                   -> add
    | sum "-" product                                   -> subtract
?product: factor
    | product MULTIPLIER factor                         -> multiply
?factor: NAME                                           -> variable
    | NUMBER                                            -> constant
    | "-" factor                                        -> negate
    | "(" sum ")"

?location: NAME                                         -> unknown_location
    | RESOLVED_ATTR                                     -> resolved_location
    | DIALECT_ATTR                                      -> dialect_location
    | STRING ["(" location ")"]                         -> named_location
    | STRING ":" NUMBER [":" NUMBER] ["to" [NUMBER] ":" NUMBER] -> file_location
    | "callsite(" location "at" location ")"            -> call_location
    | "fused" ["<" attribute ">"] "[" (location ("," location)*)? "]" -> fused_location

%declare NAME NUMBER STRING SYMBOL SHAPE DENSE SPARSE QUESTION COMPARISON MULTIPLIER
%declare DIALECT_ATTR RESOLVED_ATTR RESOLVED_TYPE
"""
