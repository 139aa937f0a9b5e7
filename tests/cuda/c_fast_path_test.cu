// The C API's fast path must accept, reject, pack and order launches just as the long way does.

#include <corun/corun.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <numeric>

#include "cuda/fixture.cuh"
#include "support/environment.hpp"
#include "support/seeds.hpp"

namespace corun::testing {
namespace {

using Word = std::uint64_t;
using Arguments = std::vector<corun_argument>;

/// A kernel's parameter after the first two, which are pointers.
struct Parameter {
  const char* type;
  std::size_t bytes;
};

constexpr std::array<Parameter, 7> parameter_types{
    {{"u8", 1}, {"u16", 2}, {"u32", 4}, {"u64", 8}, {"u64", 8}, {"f32", 4}, {"f64", 8}}};

/// The kernel `k` mixes `from[1]` and every bit of its other parameters into `*to`.
std::string kernel_with(const std::vector<Parameter>& parameters) {
  std::string list;
  std::string body;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string name = "p" + std::to_string(i);
    list += std::string{", .param ."} + parameters[i].type + ' ' + name;
    body += "ld.param.u" + std::to_string(8 * parameters[i].bytes) + " %part, [" + name +
            "];\nmad.lo.s64 %sum, %sum, 31, %part;\n";
  }
  return ".version 8.0\n.target sm_75\n.address_size 64\n"
         ".visible .entry k(.param .u64 to, .param .u64 from" +
         list + R"() {
    .reg .b64 %to, %from, %sum, %part;
    ld.param.u64 %to, [to];
    ld.param.u64 %from, [from];
    ld.global.u64 %sum, [%to];
    ld.global.u64 %part, [%from+8];
    mad.lo.s64 %sum, %sum, 31, %part;
    )" + body +
         "st.global.u64 [%to], %sum;\nret;\n}\n";
}

constexpr corun_shape one_thread{CORUN_BLOCKS, 1, {1}, {1}, {}, 0};

struct Launch {
  corun_shape shape = one_thread;
  Arguments arguments;
};

/// Gives a test the C handles of a device, a kernel and a buffer, and a few words of raw memory.
class CFastPath : public Cuda {
 protected:
  static constexpr std::size_t word_count = 8;

  void SetUp() override {
    Cuda::SetUp();
    if (IsSkipped()) return;
    ASSERT_EQ(corun_device_open("cuda:0", &device), CORUN_OK);
    ASSERT_EQ(corun_device_alloc(device, 2 * sizeof(Word), &buffer), CORUN_OK);
    words = upload(std::vector<Word>(word_count, 1));
    std::iota(addresses.begin(), addresses.end(), words);
    for (Word& number : numbers) number = random();
  }

  void TearDown() override {
    corun_kernel_release(kernel);
    corun_buffer_release(buffer);
    corun_device_release(device);
    Cuda::TearDown();
  }

  void load(const std::vector<Parameter>& parameters) {
    corun_kernel_release(std::exchange(kernel, nullptr));
    ASSERT_EQ(corun_cuda_load_ptx(device, kernel_with(parameters).c_str(), "k", &kernel), CORUN_OK)
        << corun_last_error();
  }

  [[nodiscard]] corun_queue* make_queue(corun_strategy strategy, std::size_t window = 0) const {
    corun_queue* queue = nullptr;
    EXPECT_EQ(corun_queue_create(device, strategy, window, &queue), CORUN_OK);
    return queue;
  }

  corun_status give(corun_queue* queue, const Launch& launch) const {
    return corun_queue_launch(queue, kernel, &launch.shape, launch.arguments.data(),
                              launch.arguments.size());
  }

  [[nodiscard]] Launch plain_launch(std::size_t to, std::size_t from) const {
    Launch launch{one_thread,
                  {corun_access(CORUN_INOUT, corun_pointer(words + to, sizeof(Word))),
                   corun_access(CORUN_IN, corun_pointer(words + from, sizeof(Word)))}};
    launch.arguments[1].first = sizeof(Word);
    return launch;
  }

  /// Most launches are plain and alike. Each of the others differs in one way, for good or ill.
  Launch random_launch(const std::vector<Parameter>& parameters, bool are_bare) {
    const std::size_t to = random() % word_count;
    const std::size_t from = random() % (word_count - 3);
    Launch launch = plain_launch(to, from);
    Arguments& all = launch.arguments;
    if (are_bare) all[0].kind = CORUN_BARE;
    for (const auto& [type, bytes] : parameters) {
      all.push_back(corun_value(&numbers[random() % numbers.size()], bytes));
      all.back().kind = type[0] == 'f' ? CORUN_FLOAT : CORUN_INTEGER;
    }
    corun_argument& source = all[1];
    // The kernel does not use this one as an address, so any change to it is safe.
    corun_argument spare = source;
    corun_argument& number = all.size() > 2 ? all[2 + random() % parameters.size()] : spare;
    const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
    const auto as_value = [&](std::size_t word) { return corun_value(&addresses[word], 8); };
    // clang-format off
    switch (random() % 60) {
      case 0: number.bytes = pick(std::array{0, 1, 2, 3, 4, 8}); break;
      case 1: number.kind = CORUN_VALUE; break;
      case 2: number.kind = pick(std::array{CORUN_LOCAL, CORUN_CHUNK_LENGTH, CORUN_BARE}); break;
      case 3: number.value = nullptr; break;
      case 4: number = corun_access(CORUN_IN, corun_pointer(nullptr, 0)); break;
      case 5: number = corun_access(pick(std::array{CORUN_IN, CORUN_BARE}), source.range); break;
      case 6: number.is_reached = 1; break;
      case 7: source.range.start = 0; break;
      case 8: source.range.bytes = pick(std::array{SIZE_MAX, SIZE_MAX / 2, std::size_t{16}}); break;
      case 9: source.first = pick(std::array{PTRDIFF_MIN, PTRDIFF_MAX}); break;
      case 10: source.rows = 2, source.pitch = pick(std::array{0, 4, 8, 16}); break;
      case 11: source.rows = 2, source.pitch = 8, source.first = 0; break;
      case 12: source.rows = 1, source.pitch = 3; break;
      case 13: source.range = corun_slice(buffer, 0, pick(std::array{8, 16})); break;
      case 14: source.kind = pick(std::array{CORUN_INOUT, CORUN_BARE, CORUN_LOCAL}); break;
      case 15: source.is_reached = 1; break;
      case 16: source.is_reached = 1, all.insert(all.begin() + 1, as_value(from)); break;
      case 17:
      case 18: all[0] = as_value(to), all[1] = as_value(from); break;
      case 19: all.pop_back(); break;
      case 20: all.push_back(as_value(0)); break;
      case 21: launch.shape.size[0] = pick(std::array{std::size_t{0}, SIZE_MAX / 2}); break;
      case 22: launch.shape.block[0] = pick(std::array{0, 2048}); break;
      case 23: launch.shape.offset[0] = 1; break;
      case 24: launch.shape.shared_bytes = pick(std::array{16, 1 << 30}); break;
      case 25: launch.shape.counts = CORUN_ITEMS; break;
      case 26: launch.shape.rank = pick(std::array{0, 2}); break;
      case 27:
      case 28: number.kind = number.kind == CORUN_FLOAT ? CORUN_INTEGER : CORUN_FLOAT; break;
      default: break;
    }
    // clang-format on
    return launch;
  }

  /// What became of some launches: each one's error, if it had any, and the memory after them all.
  struct Outcome {
    std::vector<std::string> errors;
    std::vector<Word> memory;
  };

  /// Gives the launches to the queue, perhaps as a plan, and releases the queue.
  Outcome run(corun_queue* queue, const std::vector<Launch>& launches, bool as_plan = false) {
    const Word one = 1;
    corun_queue_fill(queue, corun_pointer(words, word_count * sizeof one), &one, sizeof one);
    corun_queue_fill(queue, corun_slice(buffer, 0, 2 * sizeof one), &one, sizeof one);
    Outcome outcome;
    std::function give_all = [&] {
      for (const Launch& launch : launches)
        outcome.errors.emplace_back(give(queue, launch) == CORUN_OK ? "" : corun_last_error());
    };
    corun_plan* plan = nullptr;
    if (as_plan) {
      const corun_submit submit = [](corun_queue* /*queue*/, void* function) {
        (*static_cast<std::function<void()>*>(function))();
        return CORUN_OK;
      };
      EXPECT_EQ(corun_queue_record(queue, submit, &give_all, &plan), CORUN_OK);
      EXPECT_EQ(corun_queue_run(queue, plan), CORUN_OK);
    } else {
      give_all();
    }
    EXPECT_EQ(corun_queue_finish(queue), CORUN_OK) << corun_last_error();
    corun_plan_release(plan);
    corun_queue_release(queue);
    outcome.memory = download(words, word_count);
    return outcome;
  }

  std::mt19937_64 random{1};
  corun_device* device = nullptr;
  corun_kernel* kernel = nullptr;
  corun_buffer* buffer = nullptr;
  Word* words = nullptr;
  std::array<Word*, word_count> addresses{};
  std::array<Word, 32> numbers{};
};

// In a window of one, every launch goes the long way.
TEST_F(CFastPath, GeneratedLaunchesFareAsTheyDoOneByOne) {
  for (const std::size_t count : {0, 1, 3, 13, 14, 27, 62, 63}) {
    SCOPED_TRACE(count);
    std::vector<Parameter> parameters(count);
    for (Parameter& one : parameters) one = parameter_types[random() % parameter_types.size()];
    ASSERT_NO_FATAL_FAILURE(load(parameters));
    ASSERT_EQ(corun_device_prepare(device, kernel), CORUN_OK);
    std::vector<Launch> launches(seeds(400));
    for (Launch& launch : launches) launch = random_launch(parameters, count % 3 == 1);

    const Outcome expected = run(make_queue(CORUN_STRATEGY_SERIAL, 1), launches);
    EXPECT_THAT(expected.errors, ::testing::Contains(""));
    EXPECT_THAT(expected.errors, ::testing::Contains(::testing::HasSubstr("cannot launch")));
    const auto expect_same = [&](const Outcome& outcome, const char* way) {
      EXPECT_EQ(outcome.errors, expected.errors) << way;
      EXPECT_EQ(outcome.memory, expected.memory) << way;
    };
    expect_same(run(make_queue(CORUN_STRATEGY_BATCH), launches), "batches");
    expect_same(run(make_queue(CORUN_STRATEGY_STREAMS, 7), launches), "full windows");
    expect_same(run(make_queue(CORUN_STRATEGY_GRAPH), launches, true), "a plan");
  }
}

TEST_F(CFastPath, AKernelThatTakesTheAddressOfAReleasedOneIsNotLikeIt) {
  corun_queue* const queue = make_queue(CORUN_STRATEGY_STREAMS);
  const Word salt = 5;
  Word expected = 1;
  for (int round = 0; round < 6; ++round) {
    const Parameter parameter = parameter_types[2 + round % 2];
    ASSERT_NO_FATAL_FAILURE(load({parameter}));
    for (const std::size_t bytes : {4, 8, 4, 8}) {
      Launch launch = plain_launch(0, 0);
      launch.arguments.push_back(corun_value(&salt, bytes));
      EXPECT_EQ(give(queue, launch), bytes == parameter.bytes ? CORUN_OK : CORUN_ERROR_INVALID);
      if (bytes == parameter.bytes) expected = (31 * expected + 1) * 31 + salt;
    }
  }
  corun_queue_release(queue);
  EXPECT_EQ(download(words, 1), std::vector{expected});
}

TEST_F(CFastPath, CheckSeesAWrongDeclarationAfterGoodLaunchesLikeIt) {
  ASSERT_NO_FATAL_FAILURE(load({}));
  const char* const given = std::getenv("CORUN_CHECK");
  const std::string before = given != nullptr ? given : "";
  setenv("CORUN_CHECK", "1", 1);
  corun_queue* const queue = make_queue(CORUN_STRATEGY_STREAMS);
  setenv("CORUN_CHECK", before.c_str(), 1);
  for (std::size_t to = 0; to < 3; ++to) {
    Launch launch = plain_launch(to, 4);
    if (to == 2) launch.arguments[0].kind = CORUN_IN;
    EXPECT_EQ(give(queue, launch), CORUN_OK);
  }
  EXPECT_EQ(corun_queue_finish(queue), CORUN_ERROR_CHECK);
  EXPECT_THAT(corun_last_error(), ::testing::HasSubstr("argument 1"));
  corun_queue_release(queue);
}

TEST_F(CFastPath, AForkedChildCannotAddALaunchLikeItsParents) {
  ASSERT_NO_FATAL_FAILURE(load({}));
  corun_queue* const queue = make_queue(CORUN_STRATEGY_STREAMS);
  const Launch launch = plain_launch(0, 0);
  EXPECT_EQ(give(queue, launch), CORUN_OK);
  const pid_t child = fork();
  if (child == 0) _exit(give(queue, launch));
  int status = 0;
  EXPECT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(WEXITSTATUS(status), CORUN_ERROR_DEVICE_LOST);
  corun_queue_release(queue);
}

}  // namespace
}  // namespace corun::testing
