// Fuses a graph built in C++ and a saved TorchScript function, and prints what came of each.
#include <ATen/ops/randn.h>
#include <ATen/ops/silu.h>
#include <streamsan/fusion.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int /*count*/, char** arguments) try {
  namespace fusion = streamsan::fusion;
  const at::Tensor x = at::randn({8, 256}, at::kCUDA);
  const at::Tensor y = at::randn({256}, at::kCUDA);

  fusion::Graph graph;
  const fusion::Value first = graph.input();
  const fusion::Value second = graph.input();
  graph.output(graph.call("add", {graph.call("silu", {first}), second, 2}));
  const fusion::TensorType rows{fusion::DType::float32, {8, 256}, {256, 1}};
  const fusion::TensorType weights{fusion::DType::float16, {256}, {1}};
  std::cout << (fusion::infer(graph, {{.type = rows}, {.type = weights}})[0] == rows) << ' ';
  const at::Tensor result = fusion::run(fusion::register_graph(graph), {x, y})[0];
  std::cout << result.equal(at::silu(x).add(y, 2)) << ' ' << fusion::counters().launches << '\n';

  fusion::Graph joined;
  const fusion::Value matrix = joined.input();
  const fusion::Value pieces = joined.call("list", {matrix, joined.call("neg", {matrix})});
  const fusion::Value columns = joined.call("t", {joined.call("cat", {pieces, 0})});
  joined.output(joined.call("amax", {columns, fusion::Sizes{1}}));
  std::cout << fusion::run(fusion::register_graph(joined), {x})[0].equal(x.abs().amax(0)) << '\n';

  fusion::set_script_fusion(true);
  torch::jit::Module module = torch::jit::load(arguments[1]);
  const at::Tensor profiled = module.forward({x, y}).toTensor();
  const at::Tensor fused = module.forward({x, y}).toTensor();
  std::cout << fused.equal(profiled) << ' ' << fusion::counters().launches << '\n';
} catch (const std::exception& error) {
  std::cout << error.what();
  return 1;
}
