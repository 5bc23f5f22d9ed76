// A processor with one table of texts, on which a test says what to do.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "unit/scene.h"

namespace piste::test {

class Notebook : public StreamProcessor<int64_t> {
 public:
  using Notes = Table<std::string>;
  // What it gives is published.
  using OnRecord = std::function<int64_t(Notes&, std::string_view key, int64_t value)>;
  using OnFlush = std::function<void(Notes&)>;

  // Lengthens the note, and gives its size. A negative length erases it.
  static int64_t Lengthen(Notes& notes, std::string_view key, int64_t length) {
    if (length >= 0) return std::ssize(notes.Mutable(key)->append(length, 'x'));
    notes.Erase(key);
    return 0;
  }

  Notebook(Topic<int64_t> output, OnRecord on_record, OnFlush on_flush)
      : output_(std::move(output)),
        on_record_(std::move(on_record)),
        on_flush_(std::move(on_flush)) {}

  absl::Status Process(const int64_t& value, Context& context) override {
    return context.Publish(output_, context.key(), on_record_(notes_, context.key(), value));
  }

  absl::Status Flush(const Checkpoint&) override {
    if (on_flush_) on_flush_(notes_);
    return absl::OkStatus();
  }

 private:
  Notes notes_{this, "notes"};
  Topic<int64_t> output_;
  OnRecord on_record_;
  OnFlush on_flush_;
};

inline Wire WithNotebook(const Notebook::OnRecord& on_record = Notebook::Lengthen,
                         const Notebook::OnFlush& on_flush = nullptr) {
  return [=](App& app) {
    app.Stream<Notebook>("notes", {app.Register<int64_t>("in")}, app.Register<int64_t>("out"),
                         on_record, on_flush);
  };
}

class NotebookScene : public Scene {
 protected:
  // To each of the keys "0", "1" and so on.
  void SendToEach(int keys, int64_t value) {
    for (int key = 0; key < keys; ++key) Send(std::to_string(key), value);
  }

  // What the running owner publishes for the record.
  std::string Answer(std::string_view key, int64_t value) {
    Send(key, value);
    Run(seconds(1));
    return Read().back();
  }

  testing::MemoryFiles::Partition& cache() { return files.partitions[{"notes", 0}]; }

  const engine::TopicPartition journal_{"app.notes.journal", 0};
};

}  // namespace piste::test
