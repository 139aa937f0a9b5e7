// Generated OpenCL C that hides a value from the rewriter: behind macros, options, helpers and
// files, and in odd spellings. The driver's own compiler is the judge. A batch must give what
// separate launches give, or be refused.

#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>
#include <string>

#include "opencl/own_objects.hpp"
#include "support/seeds.hpp"

namespace corun::testing {
namespace {

/// A way to reach a value. In each part, `@` is a new name and `$` is the value so far.
struct Route {
  const char* use;
  const char* source = "";
  const char* option = "";
  const char* header = "";  ///< Of the file `@.h`.
};

constexpr std::array values{"get_local_size(0)",           "get_local_id(0)",    "get_group_id(0)",
                            "get_num_groups(0)",           "get_global_size(0)", "get_global_id(0)",
                            "get_global_offset(0)",        "get_work_dim()",     "sizeof(__func__)",
                            "sizeof(__PRETTY_FUNCTION__)", "__LINE__",           "__COUNTER__",
                            "__INCLUDE_LEVEL__",           "__builtin_COLUMN()"};

constexpr std::array routes{
    Route{"@", "#define @ ($)\n"},
    Route{"@(1)", "#define @(x) (x*$)\n"},
    Route{"@", "", "-D@=$"},
    Route{"@(1)", "", "-D@(x)=x*$"},
    Route{"@(1,2)", "", "-D @(x,y)=y-x+$"},
    Route{"@", "", "-D@=\"1 - 2 + $\""},
    Route{"@()", "int @(void) { return $; }\n"},
    Route{"@()", "int (@)(void) { return $; }\n"},
    Route{"@()", "int @(void) <% return $; %>\n"},
    Route{"@()", "int @(void) ?\?< return $; ?\?>\n"},
    Route{"@()", "int @(void) __attribute((noinline)) { return $; }\n"},
    Route{"@()", "#if 1\nint @(void)\n#else\nint not_@(void)\n#endif\n{ return $; }\n"},
    Route{"@()", "#define MAKE_@(n) int n(void) { return $; }\nMAKE_@(@)\n"},
    Route{"@()",
          "#define BEGIN_@ {\n#define END_@ }\n"
          "void not_@(void) { END_@\nint @(void) BEGIN_@ return $; }\n"},
    Route{"@()",
          "void not_@(void) {\n#if 0\n{\n#endif\n}\n"
          "int @(void) { return $;\n#if 0\n}\n#endif\n}\n"},
    Route{"@()", "#if 0\nit's /*\n#endif\nint @(void) { return $; }\n/* */\n"},
    Route{"@()", "#warning /*\nint @(void) { return $; }\n/* */\n"},
    Route{"@()", "// note\rint @(void) { return $; }\n"},
    Route{"@()", "/* *?\?/\n/ int @(void) { return $; } /* */\n"},
    Route{"@()", "int\xC2\xA0@(void) { return $; }\n"},
    Route{"@()", "#include \"@.h\"\n", "", "int @(void) { return $; }"},
    Route{"@", "#include <@.h>\n#include <@.h>\n", "",
          "#if 0\n#pragma once\n#endif\n#ifdef @\n#undef @\n#define @ ($)\n#else\n#define @ "
          "1\n#endif\n"},
    Route{"@", "#include <@.h>\n", "",
          "#if __has_include(\"./@.h\")\n#define @ ($)\n#else\n#define @ 1\n#endif\n"},
    Route{"@", "#include <@.h>\nconstant int @ = __LINE__ + 0 * sizeof($);\n", "", "\n\n\n"},
    Route{"@(get_lo,cal_size)(0)+$", "#define @(a, b) a##b\n"},
    Route{"sizeof(@(__PRETTY_,FUNCTION__))+$", "#define @(a, b) a##b\n"},
    Route{"@($)", "#define TEXT_@(x) #x\n#define @(x) sizeof(TEXT_@(x))\n"},
    Route{"$", "", "-Dget_local_size(d)=3"},
    Route{"$", "", "-Dget_global_size(d)=7"},
    Route{"$", "", "-Dpopcount(n)=1"}};

/// The first few routes are what ordinary programs do.
constexpr std::size_t plain_routes = 7;

class Program {
 public:
  /// The first seeds take each route in turn, and later ones take several.
  Program(unsigned seed, const std::filesystem::path& folder) : random_{seed}, folder_{folder} {
    const bool in_turn = seed < routes.size();
    value_ = in_turn ? values[0] : values[random_() % values.size()];
    options_ = "-w -I " + folder.string();
    source_ =
        "kernel void other(global int* o) { *o = __COUNTER__ + get_local_id(0); }\n"
        "int unused(void) { return get_local_size(0); }\n";
    if (in_turn) take(routes[seed]);
    for (auto left = in_turn ? 0 : 1 + random_() % 3; left > 0; --left) {
      take(routes[random_() % (random_() % 2 == 0 ? plain_routes : routes.size())]);
    }
    source_ +=
        "kernel void k(global int* o) {\n  o[get_global_id(0) - get_global_offset(0)] = " + value_ +
        ";\n}\n";
    if (!in_turn) source_ = respell(source_);
  }

  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] const std::string& options() const { return options_; }

 private:
  void take(const Route& route) {
    const std::string name = "n" + std::to_string(++names_);
    const auto filled = [&](std::string_view pattern) {
      std::string result;
      for (const char c : pattern) result += c == '@' ? name : c == '$' ? value_ : std::string{c};
      return result;
    };
    source_ += filled(route.source);
    options_ += ' ' + filled(route.option);
    std::ofstream{folder_ / (name + ".h"), std::ios::binary} << respell(filled(route.header));
    value_ = filled(route.use);
  }

  /// With other line breaks, and with backslashes that join lines anywhere.
  std::string respell(std::string_view text) {
    constexpr std::array breaks{"\n", "\r\n", "\r"};
    constexpr std::array splices{"\\\n", "\\\r\n", "\\\r", "\\ \n", "\\\t \r\n", "\\\n\r"};
    const char* const line_break = breaks[random_() % breaks.size()];
    std::string result;
    for (const char c : text) {
      if (c > ' ' && c <= '~' && random_() % 30 == 0) result += splices[random_() % splices.size()];
      result += c == '\n' ? line_break : std::string{c};
    }
    return result;
  }

  std::mt19937 random_;
  std::filesystem::path folder_;
  int names_ = 0;
  std::string value_;
  std::string source_;
  std::string options_;
};

class Spelling : public OwnObjects {
 protected:
  struct Run {
    std::vector<int> values;
    std::uint64_t batched;
  };

  /// Two jobs of different sizes and offsets.
  Run run(const Kernel& kernel, Strategy strategy, bool open_groups) {
    constexpr int size = 200;
    const std::array buffers{own_buffer(std::vector(size, -1)), own_buffer(std::vector(size, -1))};
    Queue queue{device(), strategy};
    for (int job = 0; job < 2; ++job) {
      const int count = size / (1 + job);
      queue.launch(kernel, (open_groups ? items(count) : items(count, 10)).offset(job),
                   out(opencl::borrow<int>(device(), buffers[job])));
    }
    queue.finish();
    Run result{read(buffers[0], size), queue.stats().batched_launches};
    for (const int value : read(buffers[1], size)) result.values.push_back(value);
    return result;
  }
};

TEST_F(Spelling, GeneratedSourceIsBatchedRightOrRefused) {
  const auto folder = std::filesystem::path{::testing::TempDir()} /
                      ("corun" + std::to_string(std::random_device{}()));
  std::filesystem::create_directory(folder);
  const unsigned first = number_from("CORUN_TEST_FIRST_SEED", 0);
  const unsigned count = number_from("CORUN_TEST_SEEDS", seeds(60));
  unsigned built = 0;
  unsigned batched = 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    const Program program{seed, folder};
    std::vector<Kernel> kernel;
    try {
      kernel.push_back(device().compile(program.source(), "k", program.options()));
    } catch (const Error& error) {
      ASSERT_EQ(error.code(), Error::Code::compile);
      continue;  // Drivers differ in what they take.
    }
    ++built;
    for (const bool open_groups : {true, false}) {
      const Run together = run(kernel[0], Strategy::batch, open_groups);
      if (together.batched == 0) continue;
      ++batched;
      EXPECT_TRUE(together.values == run(kernel[0], Strategy::serial, open_groups).values)
          << "seed " << seed << ", " << program.options() << '\n'
          << program.source();
      break;
    }
  }
  std::filesystem::remove_all(folder);
  std::cout << count << " sources, " << built << " built, " << batched << " batched\n";
  EXPECT_GT(batched, count / 4);
}

}  // namespace
}  // namespace corun::testing
