#include "fusion/torch/for_python.h"

#include <ATen/core/Tensor.h>
#include <c10/core/DefaultDtype.h>
#include <torch/csrc/jit/ir/ir.h>

#include "fusion/runtime/library.h"
#include "fusion/torch/call_values.h"
#include "fusion/torch/group.h"

namespace streamsan::fusion {
namespace {

// Not linked, since C++ programs use this library without Python.
template <class Function>
Function* from_libtorch_python(const char* symbol) {
  const char* soname = "libtorch_python.so";
  return symbol_of<Function>(dlopen(soname, RTLD_LAZY | RTLD_NOLOAD), symbol, soname);
}

}  // namespace

Call::Call() : values_(std::make_unique<Values>()) {}
Call::Call(Call&& other) noexcept = default;
Call::~Call() = default;

void Call::add(c10::TensorImpl& tensor) {
  using Pointer = c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>;
  values_->inputs.emplace_back(at::Tensor(Pointer::reclaim_copy(&tensor)));
}

void Call::add(const Constant& constant) { values_->inputs.push_back(ivalue_of(constant)); }

std::vector<Operand> Call::operands() const {
  std::vector<Operand> operands;
  for (const c10::IValue& input : values_->inputs) operands.push_back(operand_of(input));
  return operands;
}

void Call::run(Group& group, bool is_in_compiled_graph) {
  const auto run = is_in_compiled_graph ? &Group::run_in_compiled_graph : &Group::run;
  for (at::Tensor& output : (group.*run)(values_->inputs, {}))
    values_->outputs.emplace_back(std::move(output));
}

void Call::run(const torch::jit::Node& node) {
  std::vector<c10::IValue> stack(values_->inputs.begin(), values_->inputs.end());
  run_group_node(&node, stack);
  values_->outputs.assign(stack.begin(), stack.end());
}

std::size_t Call::output_count() const { return values_->outputs.size(); }

std::optional<Constant> Call::constant_output(std::size_t index) const {
  const c10::IValue& output = values_->outputs[index];
  if (output.isTensor()) return std::nullopt;
  return output.isSymInt() ? Constant(output.toSymInt().expect_int()) : constant_of(output);
}

_object* Call::wrap_output(std::size_t index) const {
  static auto* const kWrap = from_libtorch_python<_object*(const at::TensorBase&)>(
      "_Z16THPVariable_WrapRKN2at10TensorBaseE");
  return kWrap(values_->outputs[index].toTensor());
}

struct WarningCollector::Handler final : c10::WarningHandler {
  void process(const c10::Warning& warning) override { messages.push_back(warning.msg()); }

  std::vector<std::string> messages;
  c10::WarningUtils::WarningHandlerGuard guard{this};
};

WarningCollector::WarningCollector() : handler_(std::make_unique<Handler>()) {}
WarningCollector::~WarningCollector() = default;

const std::vector<std::string>& WarningCollector::messages() const { return handler_->messages; }

void set_python_error(const std::exception_ptr& error) {
  static auto* const kTranslate = from_libtorch_python<void(const std::exception_ptr&)>(
      "_ZN5torch29translate_exception_to_pythonERKNSt15__exception_ptr13exception_ptrE");
  kTranslate(error);
}

Plan plan_for(GroupId group, const std::vector<Operand>& inputs, int architecture) {
  return make_plan(group_of(group).graph(), inputs,
                   dtype_of(c10::get_default_dtype_as_scalartype()), architecture);
}

DType dtype_numbered(int number) { return dtype_of(static_cast<c10::ScalarType>(number)); }

void fuse_shared_graph(torch::jit::Graph& graph) {
  std::shared_ptr<torch::jit::Graph> shared = graph.shared_from_this();
  fuse_script_graph(shared);
}

void register_script_node(torch::jit::Node& node) { register_group_node(&node); }

}  // namespace streamsan::fusion
