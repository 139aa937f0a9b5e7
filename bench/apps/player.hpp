#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "bench/apps/script.hpp"
#include "bench/race.hpp"

namespace corun::bench::apps {

/// A way to run scripts. Only `submit` and `wait` are timed.
class Player {
 public:
  Player() = default;
  Player(const Player&) = delete;
  Player& operator=(const Player&) = delete;
  virtual ~Player() = default;

  virtual void prepare(const Script& /*script*/) {}
  virtual void submit(const Script& script) = 0;
  virtual void wait() = 0;
  virtual void clean_up() {}
};

/// What a player that builds a graph does with it from the second run on.
enum class Reuse : std::uint8_t { build, update, replay };

inline const char* name_of(Reuse reuse) {
  return std::array{"_build", "_update", "_replay"}.at(static_cast<std::size_t>(reuse));
}

inline std::vector<Reuse> reuses_for(const Stage& stage) {
  if (!stage.is_steady) return {Reuse::build};
  return {Reuse::build, Reuse::update, Reuse::replay};
}

/// A way that replays keeps its first script.
inline Way way_of(std::string name, Group group, const Stage& stage,
                  const std::shared_ptr<Player>& player) {
  const auto script = std::make_shared<Script>();
  const auto before = [=] {
    if (is_replay(group) && !script->operations.empty()) return;
    *script = stage.write();
    player->prepare(*script);
  };
  return {.name = std::move(name),
          .group = group,
          .submit = [=] { player->submit(*script); },
          .wait = [=] { player->wait(); },
          .before = before,
          .clean_up = [=] { player->clean_up(); }};
}

/// Streams and graphs, written straight against the runtime.
void add_streams_by_hand(std::vector<Way>& ways, const Stage& stage);
void add_graphs_by_hand(std::vector<Way>& ways, const Stage& stage, Reuse reuse);

/// CUDASTF and Taskflow. None in a build without them.
void add_peers(std::vector<Way>& ways, const Stage& stage);

}  // namespace corun::bench::apps
