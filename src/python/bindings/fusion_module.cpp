// streamsan._fusion. It uses PyTorch's own pybind11, which knows its script graphs and nodes.

#include <pybind11/stl.h>
#include <torch/csrc/Exceptions.h>
#include <torch/csrc/autograd/python_variable.h>
#include <torch/csrc/jit/ir/ir.h>

#include "fusion/graph/partition.h"
#include "fusion/kernels/device_library.h"
#include "fusion/runtime/kernel_cache.h"
#include "fusion/torch/group.h"

namespace streamsan::fusion {
namespace {

namespace py = pybind11;

c10::IValue from_python(py::handle object) {
  if (THPVariable_Check(object.ptr())) return THPVariable_Unpack(object.ptr());
  return ivalue_of(object.cast<Constant>());
}

std::vector<c10::IValue> from_python_items(const py::iterable& objects) {
  std::vector<c10::IValue> values;
  for (const py::handle object : objects) values.push_back(from_python(object));
  return values;
}

// The hot path, so it goes around pybind11's dispatch.
template <bool kInCompiledGraph>
PyObject* call_group(PyObject* capsule, PyObject* const* arguments, Py_ssize_t count) {
  HANDLE_TH_ERRORS
  c10::SmallVector<c10::IValue, 8> inputs;
  for (Py_ssize_t i = 0; i < count; ++i) inputs.push_back(from_python(arguments[i]));
  auto* group = static_cast<Group*>(PyCapsule_GetPointer(capsule, nullptr));
  std::vector<at::Tensor> outputs = [&] {
    const py::gil_scoped_release others_run;
    // As with any back end, a dispatch mode does not see inside a compiled graph's kernels.
    const c10::impl::ExcludeDispatchKeyGuard no_modes(kInCompiledGraph ? c10::python_ks
                                                                       : c10::DispatchKeySet());
    return group->run(inputs);
  }();
  py::tuple results(outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i)
    results[i] = py::reinterpret_steal<py::object>(THPVariable_Wrap(std::move(outputs[i])));
  return results.release().ptr();
  END_HANDLE_TH_ERRORS
}

template <bool kInCompiledGraph>
py::object caller_of(std::uint32_t id) {
  static PyMethodDef definition{
      "fusion_group",
      reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(&call_group<kInCompiledGraph>)),
      METH_FASTCALL, nullptr};
  const py::capsule group(&group_of(GroupId{id}));
  return py::reinterpret_steal<py::object>(
      PyCFunction_NewEx(&definition, group.ptr(), py::str("streamsan.fusion").ptr()));
}

Plan plan_of(std::uint32_t id, const py::iterable& inputs, int architecture) {
  std::vector<Operand> operands;
  for (const c10::IValue& input : from_python_items(inputs)) operands.push_back(operand_of(input));
  return make_plan(group_of(GroupId{id}).graph(), operands,
                   dtype_of(c10::get_default_dtype_as_scalartype()), architecture);
}

// Gives each output's (dtype, sizes, strides), or the input that it is, and the kernels' sources.
py::tuple explain(std::uint32_t id, const py::list& inputs, int architecture, bool compiles) {
  const Plan plan = plan_of(id, inputs, architecture);
  py::list outputs;
  for (const Plan::Slot slot : plan.outputs) {
    const TensorType type = slot < inputs.size() ? operand_of(from_python(inputs[slot])).type
                                                 : plan.allocations[slot - inputs.size()];
    outputs.append(py::make_tuple(static_cast<int>(type.dtype), type.sizes, type.strides));
  }
  std::vector<std::string> sources;
  for (const Plan::Kernel& kernel : plan.kernels) {
    const py::gil_scoped_release others_run;
    if (compiles) binary_for(kernel.code, architecture);
    sources.push_back(with_device_library(kernel.code));
  }
  return py::make_tuple(outputs, sources);
}

// A tensor is (dtype, rank, whether it is on the GPU).
bool looks_fusible_with(const Graph& graph, const py::list& inputs) {
  std::vector<Operand> operands;
  for (const py::handle input : inputs) {
    if (!py::isinstance<py::tuple>(input)) {
      operands.push_back({.kind = Operand::Kind::constant, .value = input.cast<Constant>()});
      continue;
    }
    const auto [dtype, rank, is_on_gpu] = input.cast<std::tuple<int, std::size_t, bool>>();
    operands.push_back(
        {is_on_gpu ? Operand::Kind::device_tensor : Operand::Kind::host_scalar,
         {dtype_of(static_cast<c10::ScalarType>(dtype)), Sizes(rank, 1), Sizes(rank, 1)}});
  }
  return looks_fusible(graph, operands);
}

void define_graphs(py::module_& module) {
  py::register_exception<Unfusible>(module, "Unfusible", PyExc_RuntimeError);
  py::class_<Value>(module, "Value", py::module_local())
      .def("result", [](Value value, std::uint32_t index) { return value[index]; });
  py::class_<Graph>(module, "Graph", py::module_local())
      .def(py::init())
      .def("input", &Graph::input)
      .def("output", &Graph::output)
      .def("call", [](Graph& graph, const std::string& op, const py::list& given) {
        std::vector<Argument> arguments;
        for (const py::handle each : given) {
          arguments.push_back(py::isinstance<Value>(each) ? Argument(each.cast<Value>())
                                                          : Argument(each.cast<Constant>()));
        }
        return graph.call(op, std::move(arguments));
      });
  module.def("looks_fusible", &looks_fusible_with);
  module.def("partition", [](const std::vector<std::pair<int, std::vector<std::size_t>>>& nodes) {
    std::vector<Candidate> candidates;
    for (const auto& [role, operands] : nodes)
      candidates.push_back({static_cast<Candidate::Role>(role), operands});
    return partition(candidates);
  });
}

void define_groups(py::module_& module) {
  module.def("register_graph",
             [](const Graph& graph) { return static_cast<std::uint32_t>(register_graph(graph)); });
  module.def("caller_of", torch::wrap_pybind_function(&caller_of<false>));
  module.def("caller_for_compiled_graph", torch::wrap_pybind_function(&caller_of<true>));
  module.def("explain", &explain);
  module.def("groups", [] {
    py::list infos;
    for (const GroupInfo& info : groups())
      infos.append(py::make_tuple(static_cast<std::uint32_t>(info.id), info.graph, info.kernels));
    return infos;
  });
  module.def("counters", [] {
    using namespace py::literals;
    const Counters now = counters();
    return py::dict("groups"_a = now.groups, "plans"_a = now.plans,
                    "compilations"_a = now.compilations, "disk_hits"_a = now.disk_hits,
                    "fused_calls"_a = now.fused_calls, "launches"_a = now.launches,
                    "fallbacks"_a = now.fallbacks, "fallback_reasons"_a = now.fallback_reasons);
  });
}

py::list run_node(const torch::jit::Node* node, const py::list& inputs) {
  std::vector<c10::IValue> stack = from_python_items(inputs);
  run_group_node(node, stack);
  py::list outputs;
  for (const c10::IValue& output : stack)
    outputs.append(py::reinterpret_steal<py::object>(THPVariable_Wrap(output.toTensor())));
  return outputs;
}

void fuse_graph(std::shared_ptr<torch::jit::Graph> graph) { fuse_script_graph(graph); }

}  // namespace
}  // namespace streamsan::fusion

PYBIND11_MODULE(_fusion, module) {
  using namespace streamsan::fusion;
  define_graphs(module);
  define_groups(module);
  module.def("set_script_fusion", &set_script_fusion);
  module.def("fuse_script_graph", torch::wrap_pybind_function(&fuse_graph));
  module.def("register_group_node", torch::wrap_pybind_function(&register_group_node));
  module.def("run_group_node", torch::wrap_pybind_function(&run_node));
}
