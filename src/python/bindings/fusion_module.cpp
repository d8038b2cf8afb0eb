// streamsan._fusion: the fuser's graphs and groups, and its TorchScript pass. Its adapter is loaded
// first.

#include <fmt/format.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <nanobind/typing.h>

#include <span>

#include "fusion/graph/op_table.h"
#include "fusion/graph/partition.h"
#include "fusion/kernels/device_library.h"
#include "fusion/runtime/kernel_cache.h"
#include "fusion/torch/executor.h"
#include "python/bindings/module.h"
#include "python/interpreter/torch_objects.h"

namespace streamsan::fusion {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

using Objects = std::vector<nb::object>;
using Caller = nb::typed<nb::callable, nb::ellipsis, nb::typed<nb::tuple, nb::any, nb::ellipsis>>;

// Makes PyTorch's errors and warnings reach Python as those of its own functions do.
template <class Action>
auto with_torch_errors(const Action& action) try {
  const WarningCollector warnings;
  auto result = action();
  for (const std::string& message : warnings.messages()) {
    if (PyErr_WarnEx(PyExc_UserWarning, message.c_str(), 1) != 0) throw nb::python_error();
  }
  return result;
} catch (const Unfusible&) {
  throw;
} catch (const nb::python_error&) {
  throw;
} catch (const nb::builtin_exception&) {
  throw;
} catch (const std::exception&) {
  set_python_error(std::current_exception());
  throw nb::python_error();
}

template <class Result, class... Arguments>
auto with_torch_errors(Result (*function)(Arguments...)) {
  return [function](Arguments... arguments) -> Result {
    if constexpr (std::is_void_v<Result>) {
      with_torch_errors([&] { return function(arguments...), true; });
    } else {
      return with_torch_errors([&] { return function(arguments...); });
    }
  };
}

template <class Class>
Class& script_object(nb::handle object, const char* type) {
  if (!nb::isinstance(object, nb::module_::import_("torch._C").attr(type))) {
    throw nb::type_error(
        fmt::format("expected a torch.{}, not {}", type, Py_TYPE(object.ptr())->tp_name).c_str());
  }
  return python::bound_by_pybind11<Class>(object);
}

Constant constant_of(nb::handle object) {
  Constant constant;
  if (!nb::try_cast(object, constant)) {
    throw std::runtime_error(
        fmt::format("the fuser takes no argument of type {}", Py_TYPE(object.ptr())->tp_name));
  }
  return constant;
}

template <class Items>
Call call_with(const Items& inputs) {
  Call call;
  for (const nb::handle input : inputs)
    python::is_tensor(input) ? call.add(python::tensor_of(input)) : call.add(constant_of(input));
  return call;
}

nb::object outputs_of(const Call& call) {
  nb::object results = nb::steal(PyTuple_New(static_cast<Py_ssize_t>(call.output_count())));
  if (!results.is_valid()) throw nb::python_error();
  for (std::size_t i = 0; i < call.output_count(); ++i) {
    const std::optional<Constant> constant = call.constant_output(i);
    PyObject* output = constant ? nb::cast(*constant).release().ptr() : call.wrap_output(i);
    if (output == nullptr) throw nb::python_error();
    PyTuple_SET_ITEM(results.ptr(), i, output);
  }
  return results;
}

// The hot path. As a plain CPython function, it takes any number of arguments without a tuple.
template <bool kInCompiledGraph>
PyObject* call_group(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) try {
  const auto run = [&] {
    Call call = call_with(std::span(arguments, count));
    auto* group = static_cast<Group*>(PyCapsule_GetPointer(capsule, nullptr));
    {
      const nb::gil_scoped_release others_run;
      call.run(*group, kInCompiledGraph);
    }
    return outputs_of(call);
  };
  return with_torch_errors(run).release().ptr();
} catch (nb::python_error& error) {
  error.restore();
  return nullptr;
} catch (const std::exception&) {
  set_python_error(std::current_exception());
  return nullptr;
}

template <bool kInCompiledGraph>
Caller caller_of(std::uint32_t id) {
  static PyMethodDef definition{
      "fusion_group",
      reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(&call_group<kInCompiledGraph>)),
      METH_FASTCALL, nullptr};
  const nb::capsule group(&group_of(GroupId{id}));
  return nb::steal<Caller>(
      PyCFunction_NewEx(&definition, group.ptr(), nb::str("streamsan.fusion").ptr()));
}

// Returns each output's (dtype, sizes, strides), or the input that it is, and the kernels' sources.
auto explain(std::uint32_t id, const Objects& inputs, int architecture, bool compiles) {
  const std::vector<Operand> operands = call_with(inputs).operands();
  const Plan plan = plan_for(GroupId{id}, operands, architecture);
  std::vector<std::tuple<int, Sizes, Sizes>> outputs;
  for (const auto& [slot, view] : plan.outputs) {
    const TensorType type =
        slot < inputs.size() ? operands[slot].type : plan.allocations[slot - inputs.size()].type;
    outputs.emplace_back(static_cast<int>(type.dtype), view ? view->sizes : type.sizes,
                         view ? view->strides : type.strides);
  }
  std::vector<std::string> sources;
  for (const Plan::Kernel& kernel : plan.kernels)
    sources.push_back(with_device_library(kernel.code));
  const nb::gil_scoped_release others_run;
  if (compiles) compile_kernels(plan, architecture);
  return std::pair(outputs, sources);
}

// A tensor is (dtype, sizes, strides, alignment, whether it is on the GPU).
std::vector<Operand> operands_like(const Objects& sketches) {
  std::vector<Operand> operands;
  for (const nb::object& sketch : sketches) {
    if (!nb::isinstance<nb::tuple>(sketch)) {
      operands.push_back({.kind = Operand::Kind::constant, .value = constant_of(sketch)});
      continue;
    }
    auto [dtype, sizes, strides, alignment, is_on_gpu] =
        nb::cast<std::tuple<int, Sizes, Sizes, unsigned, bool>>(sketch);
    operands.push_back({is_on_gpu ? Operand::Kind::device_tensor : Operand::Kind::host_scalar,
                        {dtype_numbered(dtype), std::move(sizes), std::move(strides)},
                        alignment});
  }
  return operands;
}

bool looks_fusible_with(const Graph& graph, const Objects& sketches) {
  return looks_fusible(graph, operands_like(sketches), true);
}

// What goes wrong here is reported by the call that needs the kernels.
void compile_ahead(std::uint32_t id, const Objects& sketches, int device) try {
  const std::vector<Operand> operands = operands_like(sketches);
  const nb::gil_scoped_release others_run;
  const int architecture = architecture_of(device);
  compile_kernels(plan_for(GroupId{id}, operands, architecture), architecture);
} catch (const Unfusible&) {
  return;
}

bool is_view(const std::string& op) {
  const OpRule* rule = find_op(op);
  return rule != nullptr && rule->kind == OpRule::Kind::view;
}

Value add_call(Graph& graph, const std::string& op, const Objects& given) {
  std::vector<Argument> arguments;
  for (const nb::object& each : given) {
    arguments.push_back(nb::isinstance<Value>(each) ? Argument(nb::cast<Value>(each))
                                                    : Argument(constant_of(each)));
  }
  return graph.call(op, std::move(arguments));
}

// A node is (role, operands, bytes, whether it is random), and a stage (nodes, whether it is a
// group).
auto partition_nodes(
    const std::vector<std::tuple<int, std::vector<std::size_t>, std::int64_t, bool>>& nodes) {
  std::vector<Candidate> candidates;
  for (const auto& [role, operands, bytes, is_random] : nodes)
    candidates.push_back({static_cast<Candidate::Role>(role), operands, bytes, is_random});
  std::vector<std::pair<std::vector<std::size_t>, bool>> stages;
  for (const Stage& stage : partition(candidates)) stages.emplace_back(stage.nodes, stage.is_group);
  return stages;
}

void bind_graphs(nb::module_& module) {
  const nb::exception<Unfusible> unfusible(module, "Unfusible", PyExc_RuntimeError);
  nb::class_<Value>(module, "Value")
      .def("result", [](Value value, std::uint32_t index) { return value[index]; }, "index"_a);
  nb::class_<Graph>(module, "Graph")
      .def(nb::init())
      .def("input", &Graph::input)
      .def("output", &Graph::output, "value"_a)
      .def("call", with_torch_errors(&add_call), "op"_a, "arguments"_a);
  module.def("looks_fusible", with_torch_errors(&looks_fusible_with), "graph"_a, "sketches"_a);
  module.def("is_view", &is_view, "op"_a);
  module.def("partition", &partition_nodes, "nodes"_a);
}

std::uint32_t register_group(const Graph& graph) {
  return static_cast<std::uint32_t>(register_graph(graph));
}

auto describe_groups() {
  std::vector<std::tuple<std::uint32_t, std::string, std::vector<std::string>>> infos;
  for (const GroupInfo& info : groups())
    infos.emplace_back(static_cast<std::uint32_t>(info.id), info.graph, info.kernels);
  return infos;
}

nb::typed<nb::dict, nb::str, nb::any> describe_counters() {
  const Counters now = counters();
  nb::dict values;
  values["groups"] = now.groups;
  values["plans"] = now.plans;
  values["compilations"] = now.compilations;
  values["disk_hits"] = now.disk_hits;
  values["fused_calls"] = now.fused_calls;
  values["launches"] = now.launches;
  values["fallbacks"] = now.fallbacks;
  values["fallback_reasons"] = now.fallback_reasons;
  return values;
}

void bind_groups(nb::module_& module) {
  module.def("register_graph", with_torch_errors(&register_group), "graph"_a);
  module.def("caller_of", with_torch_errors(&caller_of<false>), "group"_a);
  module.def("caller_for_compiled_graph", with_torch_errors(&caller_of<true>), "group"_a);
  module.def("explain", with_torch_errors(&explain), "group"_a, "inputs"_a, "architecture"_a,
             "compiles"_a);
  module.def("compile_ahead", &compile_ahead, "group"_a, "sketches"_a, "device"_a);
  module.def("groups", &describe_groups);
  module.def("counters", &describe_counters);
}

// Empties the list, so that nothing else keeps an input from being freed after its last use.
Objects run_executor(const Executor& executor, nb::typed<nb::list, nb::any> inputs) {
  Call call = call_with(inputs);
  inputs.clear();
  {
    const nb::gil_scoped_release others_run;
    executor.run(call);
  }
  return nb::cast<Objects>(outputs_of(call));
}

void bind_executor(nb::module_& module) {
  using Slots = std::vector<Executor::Slot>;
  nb::class_<Executor>(module, "Executor")
      .def(nb::init<std::size_t>(), "inputs"_a)
      .def("add_slot", &Executor::add_slot)
      .def(
          "add_constant",
          [](Executor& self, nb::handle value) { return self.add_constant(constant_of(value)); },
          "value"_a.none())
      .def(
          "add_op",
          [](Executor& self, const std::string& name, const std::string& overload,
             const std::vector<Executor::Argument>& arguments, const Executor::Results& results) {
            with_torch_errors(
                [&] { return self.add_op(name, overload, arguments, results), true; });
          },
          "name"_a, "overload"_a, "arguments"_a, "results"_a)
      .def(
          "add_group",
          [](Executor& self, std::uint32_t group, const Slots& inputs,
             const Executor::Results& results) { self.add_group(GroupId{group}, inputs, results); },
          "group"_a, "inputs"_a, "results"_a)
      .def("finish", &Executor::finish, "outputs"_a)
      .def("run", with_torch_errors(&run_executor), "inputs"_a);
}

void fuse_graph(nb::handle graph) {
  fuse_shared_graph(script_object<torch::jit::Graph>(graph, "Graph"));
}

void register_node(nb::handle node) {
  register_script_node(script_object<torch::jit::Node>(node, "Node"));
}

auto run_node(nb::handle node, const Objects& inputs) {
  Call call = call_with(inputs);
  call.run(script_object<torch::jit::Node>(node, "Node"));
  return nb::cast<std::vector<nb::any>>(outputs_of(call));
}

void define_fusion(nb::module_& module) {
  python::bind_object_layout(module);
  bind_graphs(module);
  bind_groups(module);
  bind_executor(module);
  module.def(
      "set_script_fusion",
      [](nb::handle enabled) { return set_script_fusion(static_cast<bool>(nb::bool_(enabled))); },
      "enabled"_a.none());
  module.def("fuse_script_graph", with_torch_errors(&fuse_graph), "graph"_a);
  module.def("register_group_node", with_torch_errors(&register_node), "node"_a);
  module.def("run_group_node", with_torch_errors(&run_node), "node"_a, "inputs"_a);
}

}  // namespace
}  // namespace streamsan::fusion

NB_MODULE(_fusion, module) {
  streamsan::python::define_module<streamsan::fusion::define_fusion>(module);
}
