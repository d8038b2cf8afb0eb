// A thread has `vectors` vectors of `width` elements. The body runs in passes over them, with a
// merge of accumulators after each pass but the last.

#include "fusion/kernels/codegen.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "fusion/graph/dtypes.h"
#include "fusion/graph/layout.h"

namespace streamsan::fusion {
namespace {

using Kind = Step::Kind;

bool takes_strides(const LayoutClass& layout, std::size_t port) {
  const Reach reach = layout.ports[port].reach;
  return layout.walk != Walk::flat || (reach != Reach::uniform && reach != Reach::dense);
}

class Generator {
 public:
  Generator(const KernelBody& body, const LayoutClass& layout)
      : steps_(body.steps), ports_(body.ports), layout_(layout), facts_(steps_.size()) {
    for (StepId id = 0; id < steps_.size(); ++id) {
      const Step& step = steps_[id];
      Facts& facts = facts_[id];
      facts.varies = step.kind == Kind::load && reach(step.input) != Reach::uniform;
      for (const StepId operand : step.operands) {
        facts.pass = std::max(facts.pass, facts_[operand].pass);
        facts.varies |= facts_[operand].varies;
      }
      if (step.kind == Kind::reduce) facts = {facts.pass + 1, false};
      last_pass_ = std::max(last_pass_, facts.pass);
    }
  }

  std::string kernel() {
    write_head();
    is_flat() ? write_flat_indices() : write_row_indices();
    for (StepId id = 0; id < steps_.size(); ++id) declare(id);
    for (unsigned pass = 0; pass <= last_pass_; ++pass) {
      write_uniform_steps(pass);
      write_pass(pass);
    }
    // A block's shared memory must outlast the others' reads of it.
    if (layout_.walk == Walk::cluster_rows) line("await_cluster();");
    close();
    return std::move(code_);
  }

 private:
  struct Facts {
    unsigned pass = 0;    // the first in which it can be computed
    bool varies = false;  // from element to element
    bool is_computed = false;
  };

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    code_.append(2 * depth_, ' ');
    fmt::format_to(std::back_inserter(code_), format, std::forward<Arguments>(arguments)...);
    if (code_.back() == '{') ++depth_;
    code_ += '\n';
  }
  void close() {
    --depth_;
    line("}}");
  }

  [[nodiscard]] bool is_flat() const { return layout_.walk == Walk::flat; }
  [[nodiscard]] Reach reach(std::size_t port) const { return layout_.ports[port].reach; }
  [[nodiscard]] const char* stored(std::size_t port) const {
    return stored_type(steps_[ports_[port].step].type.dtype);
  }

  [[nodiscard]] std::string name(StepId id) const {
    return fmt::format("t{}{}", id, facts_[id].varies ? "[k][e]" : "");
  }

  [[nodiscard]] std::string expression(const Step& step) const {
    const char* type = register_type(step.type.dtype);
    std::string text;
    for (std::size_t i = 0; i < step.code.size(); ++i) {
      if (step.code[i] != '$') {
        text += step.code[i];
      } else {
        const char mark = step.code[++i];
        text += mark == 'T' ? type : name(step.operands.at(mark - '0'));
      }
    }
    text = fmt::format("{}({})", type, text);
    return is_half(step.type.dtype)
               ? fmt::format("round_{}({})", stored_type(step.type.dtype), text)
               : text;
  }

  // Where the port's element `index` is: of the flat walk, or of the row.
  [[nodiscard]] std::string address(std::size_t port, std::string_view index) const {
    if (is_flat() && takes_strides(layout_, port))
      return fmt::format("p{} + {}", port, offset(port, index));
    if (reach(port) == Reach::uniform) return fmt::format("p{}", port);
    if (is_flat() || reach(port) == Reach::vector) return fmt::format("p{} + ({})", port, index);
    return fmt::format("p{0} + ({1}) * s{0}_{2}", port, index, layout_.rank);
  }

  [[nodiscard]] std::string offset(std::size_t port, std::string_view index) const {
    std::string text = fmt::format("offset({}", index);
    for (unsigned d = 0; d < layout_.rank; ++d) text += fmt::format(", s{}_{}", port, d);
    return text + ")";
  }

  void write_head() {
    std::vector<std::string> parameters;
    for (std::size_t p = 0; p < ports_.size(); ++p) {
      parameters.push_back(fmt::format("{}{}* __restrict__ p{}",
                                       ports_[p].is_written ? "" : "const ", stored(p), p));
    }
    for (StepId id = 0; id < steps_.size(); ++id) {
      if (steps_[id].kind == Kind::scalar)
        parameters.push_back(fmt::format("{} t{}", register_type(steps_[id].type.dtype), id));
    }
    parameters.emplace_back(is_flat() ? "Index count" : "Index rows, Index count");
    for (unsigned d = 1; d < layout_.rank; ++d) {
      parameters.push_back(fmt::format("Index size{0}, unsigned magic{0}, unsigned shift{0}", d));
    }
    for (std::size_t p = 0; p < ports_.size(); ++p) {
      for (unsigned d = 0; takes_strides(layout_, p) && d < layout_.rank + (is_flat() ? 0 : 1);
           ++d) {
        parameters.push_back(fmt::format("Index s{}_{}", p, d));
      }
    }
    line("using Index = unsigned{};", layout_.has_wide_indices ? " long long" : "");
    line("constexpr int K = {}, N = {};", layout_.vectors, layout_.width);
    line("extern \"C\" __global__ void __launch_bounds__({}) {}(\n    {}) {{",
         layout_.is_lean ? "512, 3" : "1024", kKernelName, fmt::join(parameters, ",\n    "));
    write_offset_function();
  }

  void write_offset_function() {
    std::string strides;
    for (unsigned d = 0; d < layout_.rank; ++d) strides += fmt::format(", Index s{}", d);
    line("const auto offset = [=](Index i{}) {{", strides);
    line("Index sum = 0;");
    for (unsigned d = layout_.rank - 1; d > 0; --d) {
      line("const Index q{} = {};", d,
           layout_.has_wide_indices ? fmt::format("i / size{}", d)
                                    : fmt::format("(__umulhi(i, magic{0}) + i) >> shift{0}", d));
      line("sum += (i - q{0} * size{0}) * s{0};", d);
      line("i = q{};", d);
    }
    line("return sum + i * s0;");
    --depth_;
    line("}};");
  }

  void write_flat_indices() {
    line("const Index step = blockDim.x * N, first = blockIdx.x * (step * K) + threadIdx.x * N;");
  }

  void write_row_indices() {
    if (layout_.walk == Walk::cluster_rows) {
      line(
          "const Index row = blockIdx.x / cluster_size(), step = cluster_size() * blockDim.x * N;");
      line("const Index first = (blockIdx.x % cluster_size() * blockDim.x + threadIdx.x) * N;");
    } else {
      line(
          "const Index row = Index(blockIdx.x) * blockDim.y + threadIdx.y, step = blockDim.x * N;");
      line("const Index first = threadIdx.x * N;");
    }
    const std::string_view row = "min(row, rows - 1)";
    for (std::size_t p = 0; p < ports_.size(); ++p) line("p{} += {};", p, offset(p, row));
    if (layout_.has_ragged_rows) {
      // Indices then count from the start of the vector in which the row begins.
      const auto leader =
          std::ranges::find(layout_.ports, Reach::vector, &LayoutClass::Port::reach);
      line("const Index head = {} % N;", offset(leader - layout_.ports.begin(), row));
      line("count += head;");
      for (std::size_t p = 0; p < ports_.size(); ++p) {
        if (reach(p) != Reach::uniform) line("p{} = {};", p, address(p, "-int64(head)"));
      }
    }
    line("if (row >= rows) count = 0;  // it still takes part in the shuffles");
  }

  void declare(StepId id) {
    const Step& step = steps_[id];
    if (step.kind == Kind::reduce)
      line("{}<{}> t{};", step.code, register_type(step.type.dtype), id);
    if (facts_[id].varies) line("{} t{}[K][N];", register_type(step.type.dtype), id);
    if (facts_[id].varies && step.kind == Kind::load)
      line("Vector<{}, N> in{}[K];", stored(step.input), id);
  }

  void write_uniform_steps(unsigned pass) {
    for (StepId id = 0; id < steps_.size(); ++id) {
      const Step& step = steps_[id];
      if (facts_[id].varies || facts_[id].pass != pass) continue;
      const char* type = register_type(step.type.dtype);
      if (step.kind == Kind::load) line("const {} t{} = widen(*p{});", type, id, step.input);
      if (step.kind == Kind::compute) line("const {} t{} = {};", type, id, expression(step));
      if (step.kind == Kind::reduce) {
        line("t{0} = across_{1}<{0}>(t{0});", id,
             layout_.walk == Walk::cluster_rows ? "cluster" : "block");
      }
    }
    for (std::size_t p = 0; p < ports_.size(); ++p) {
      if (ports_[p].is_written && reach(p) == Reach::uniform &&
          facts_[ports_[p].step].pass == pass) {
        line("if (first == 0 && count != 0) narrow(*p{}, t{});", p, ports_[p].step);
      }
    }
  }

  // What a pass does, in the order of the steps.
  struct Work {
    std::vector<StepId> loads;
    std::vector<StepId> steps;
    std::vector<std::size_t> stores;
  };

  Work work_of(unsigned pass) {
    Work work;
    std::vector<bool> needed(steps_.size());
    for (std::size_t p = 0; p < ports_.size(); ++p) {
      if (!ports_[p].is_written || reach(p) == Reach::uniform ||
          facts_[ports_[p].step].pass != pass)
        continue;
      work.stores.push_back(p);
      needed[ports_[p].step] = true;
    }
    const bool keeps_row = layout_.walk != Walk::long_rows;
    for (StepId id = steps_.size(); id-- > 0;) {
      const bool accumulates = steps_[id].kind == Kind::reduce && facts_[id].pass == pass + 1;
      if (!accumulates &&
          (!needed[id] || !facts_[id].varies || (keeps_row && facts_[id].is_computed)))
        continue;
      facts_[id].is_computed = true;
      work.steps.insert(work.steps.begin(), id);
      for (const StepId operand : steps_[id].operands) needed[operand] = true;
    }
    for (StepId id = 0; id < steps_.size(); ++id) {
      if (steps_[id].kind != Kind::load || !facts_[id].varies) continue;
      // What comes from DRAM is asked for at once, and a weight only when it is used.
      const bool is_early = keeps_row && layout_.ports[steps_[id].input].is_streamed;
      if (is_early ? pass == 0 : std::ranges::count(work.steps, id) > 0) work.loads.push_back(id);
    }
    return work;
  }

  void open_vectors() {
    line("#pragma unroll");
    line("for (int k = 0; k < K; ++k) {{");
    line("const Index i = {} + k * step;", layout_.walk == Walk::long_rows ? "start" : "first");
    line("if (i >= count) continue;");
  }

  void for_elements(const std::string& statement) {
    line("#pragma unroll");
    line("for (int e = 0; e < N; ++e) {}", statement);
  }

  // A vector can pass the end of a ragged row or a flat walk. Being aligned, it stays in its page.
  void write_load(StepId id) {
    const std::size_t port = steps_[id].input;
    if (reach(port) == Reach::gathered || reach(port) == Reach::repeated) {
      const char* index = reach(port) == Reach::repeated ? "i"
                          : layout_.has_ragged_rows      ? "max(head, min(i + e, count - 1))"
                          : is_flat()                    ? "min(i + e, count - 1)"
                                                         : "i + e";
      for_elements(fmt::format("in{}[k].at[e] = *({});", id, address(port, index)));
    } else {
      line("move(&in{}[k], reinterpret_cast<const Vector<{}, N>*>({}));", id, stored(port),
           address(port, "i"));
    }
  }

  [[nodiscard]] const char* element_test() const {
    return layout_.has_ragged_rows ? "if (i + e >= head && i + e < count) "
           : is_flat()             ? "if (i + e < count) "
                                   : "";
  }

  void write_store(std::size_t port) {
    const std::string one_by_one =
        fmt::format("{}*({}) = out{}.at[e];", element_test(), address(port, "i + e"), port);
    if (reach(port) == Reach::gathered) return for_elements(one_by_one);
    const bool may_be_partial = reach(port) == Reach::dense || layout_.has_ragged_rows;
    if (may_be_partial) {
      line("if (i + N > count{}) {{", is_flat() ? "" : " || i < head");
      for_elements(one_by_one);
      --depth_;
      line("}} else {{");
    }
    line("move(reinterpret_cast<Vector<{}, N>*>({}), &out{});", stored(port), address(port, "i"),
         port);
    if (may_be_partial) close();
  }

  void write_pass(unsigned pass) {
    const Work work = work_of(pass);
    if (work.steps.empty() && work.stores.empty()) return;
    const bool loops = layout_.walk == Walk::long_rows;
    if (loops) line("for (Index start = first; start < count; start += K * step) {{");
    const char* ordinal = loops || layout_.has_ragged_rows ? "0" : "k * N + e + 1";
    if (!work.loads.empty()) {
      open_vectors();
      for (const StepId id : work.loads) write_load(id);
      close();
    }
    open_vectors();
    for (const std::size_t port : work.stores) line("Vector<{}, N> out{};", stored(port), port);
    line("#pragma unroll");
    line("for (int e = 0; e < N; ++e) {{");
    for (const StepId id : work.steps) {
      const Step& step = steps_[id];
      if (step.kind == Kind::load) line("{} = widen(in{}[k].at[e]);", name(id), id);
      if (step.kind == Kind::compute) line("{} = {};", name(id), expression(step));
      if (step.kind == Kind::reduce)
        line("{}t{}.take({}, {});", element_test(), id, name(step.operands[0]), ordinal);
    }
    for (const std::size_t port : work.stores)
      line("narrow(out{}.at[e], {});", port, name(ports_[port].step));
    close();
    for (const std::size_t port : work.stores) write_store(port);
    close();
    if (loops) close();
  }

  const std::vector<Step>& steps_;
  const std::vector<Port>& ports_;
  const LayoutClass& layout_;
  std::vector<Facts> facts_;
  unsigned last_pass_ = 0;
  std::string code_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string generate(const KernelBody& body, const LayoutClass& layout) {
  return Generator(body, layout).kernel();
}

std::vector<std::uint64_t> index_arguments(const Geometry& geometry) {
  const LayoutClass& layout = geometry.layout;
  const auto count = static_cast<std::uint64_t>(element_count(geometry.sizes));
  const auto length = static_cast<std::uint64_t>(geometry.sizes.back());
  std::vector<std::uint64_t> numbers =
      layout.walk == Walk::flat ? std::vector{count} : std::vector{count / length, length};
  for (unsigned d = 1; d < layout.rank; ++d) {
    // Dividing 31 bits by a fixed number is a multiplication, an addition and a shift.
    const auto size = static_cast<std::uint64_t>(geometry.sizes[d]);
    const std::uint64_t shift = std::bit_width(size - 1);
    numbers.insert(numbers.end(), {size, (((1ULL << shift) - size) << 32) / size + 1, shift});
  }
  for (std::size_t p = 0; p < geometry.strides.size(); ++p) {
    if (takes_strides(layout, p))
      numbers.insert(numbers.end(), geometry.strides[p].begin(), geometry.strides[p].end());
  }
  return numbers;
}

}  // namespace streamsan::fusion
