#pragma once

// A complex tensor is a pair of real ones, so nothing after the tracer knows of complex numbers. In
// memory the pair is one more axis, of length 2.

#include <span>

#include "ir/lang/call.hpp"

namespace kiln::ir::lang {

/// Both parts have one shape and one type, which is `f32` or `f64`.
struct Complex {
  Tensor re;
  Tensor im;
};

/// The same values, but another tensor to `grad`, which must tell `z.real` from `conj(z).real`.
inline Tensor distinct(Tensor x) { return x.tape->convert(Op::promote, x, x.type()); }

/// The parts may differ in shape, and may be any real values.
Object complex_object(Tracer& tracer, const Object& re, const Object& im);
/// Of a complex object.
Complex parts_of(Tracer& tracer, const Object& z);
/// Any value, with parts of that type.
Complex as_complex(Tracer& tracer, const Object& value, Type part);
/// The type of the parts in which values meet, if one is complex. Items of sequences count too.
Type part_type(Tracer& tracer, std::span<const Object> values);

/// Between a complex tensor and its form in memory.
Object deinterleaved(Tracer& tracer, Tensor pairs);
Tensor interleaved(Complex z);

/// Whether it is complex, a complex type, or a sequence with either inside.
bool involves_complex(const Tracer& tracer, const Object& object);
/// What a function means if one of its arguments is such.
Object call_with_complex(const Call& call);

}  // namespace kiln::ir::lang
