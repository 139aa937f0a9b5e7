#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>
#include <vector>

namespace corun {

/// Driver handles of one sort that are lent out and reused, such as streams or events.
/// Safe for several threads; it must outlive its loans.
template <class Handle>
class Stock {
 public:
  static constexpr std::size_t most_unused = 512;

  struct Return {
    Stock* stock;
    void operator()(Handle handle) const {
      std::unique_lock lock{stock->mutex_};
      if (stock->unused_.size() < most_unused) return stock->unused_.push_back(handle);
      lock.unlock();
      stock->destroy_(handle);
    }
  };
  using Loan = std::unique_ptr<std::remove_pointer_t<Handle>, Return>;

  Stock(std::function<Handle()> create, std::function<void(Handle)> destroy)
      : create_{std::move(create)}, destroy_{std::move(destroy)} {}
  Stock(const Stock&) = delete;
  Stock& operator=(const Stock&) = delete;
  ~Stock() {
    for (Handle handle : unused_) destroy_(handle);
  }

  Loan take() {
    const std::scoped_lock lock{mutex_};
    if (unused_.empty()) return {create_(), {this}};
    Loan loan{unused_.back(), {this}};
    unused_.pop_back();
    return loan;
  }

 private:
  std::function<Handle()> create_;
  std::function<void(Handle)> destroy_;
  std::mutex mutex_;
  std::vector<Handle> unused_;
};

}  // namespace corun
