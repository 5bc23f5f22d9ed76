#include "disk/file_access.h"

#include <google/protobuf/io/coded_stream.h>
#include <rocksdb/file_system.h>
#include <rocksdb/version.h>

#include <array>
#include <memory>
#include <string>
#include <utility>

namespace piste::disk {
namespace {

using rocksdb::FileOptions;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;
using WritableFile = std::unique_ptr<rocksdb::FSWritableFile>;

class UnsyncedFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  using FSWritableFileOwnerWrapper::FSWritableFileOwnerWrapper;

  IOStatus Sync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

class UnsyncedFolder final : public rocksdb::FSDirectory {
 public:
  IOStatus Fsync(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
  IOStatus Close(const IOOptions&, IODebugContext*) override { return IOStatus::OK(); }
};

// Up to format 5, a table's footer has no checksum, and RocksDB allocates whatever sizes it finds
// there. So garbage would end the process, at every start.
IOStatus CheckFooter(const rocksdb::FSRandomAccessFile& file, uint64_t file_bytes) {
  constexpr size_t kFooterBytes = 53;
  constexpr size_t kNumbersAt = 1;  // Two offsets and two sizes.
  constexpr size_t kFormatAt = 41;
  if (file_bytes < kFooterBytes) return IOStatus::Corruption("a table is cut short");
  std::array<char, kFooterBytes> room{};
  rocksdb::Slice footer;
  IOStatus read =
      file.Read(file_bytes - kFooterBytes, kFooterBytes, {}, &footer, room.data(), nullptr);
  if (!read.ok() || footer.size() < kFooterBytes || footer[kFormatAt] > 5) return read;

  google::protobuf::io::CodedInputStream numbers(
      reinterpret_cast<const uint8_t*>(footer.data()) + kNumbersAt, kFormatAt - kNumbersAt);
  for (int i = 0; i < 4; ++i) {
    if (uint64_t number = 0; !numbers.ReadVarint64(&number) || number > file_bytes) {
      return IOStatus::Corruption("a table's footer points outside the file");
    }
  }
  return IOStatus::OK();
}

class CacheFiles final : public rocksdb::FileSystemWrapper {
 public:
  CacheFiles() : FileSystemWrapper(Default()) {}

  const char* Name() const override { return "piste.CacheFiles"; }

  IOStatus NewRandomAccessFile(const std::string& name, const FileOptions& options,
                               std::unique_ptr<rocksdb::FSRandomAccessFile>* file,
                               IODebugContext* debug) override {
    IOStatus status = target()->NewRandomAccessFile(name, options, file, debug);
    if (!status.ok() || !name.ends_with(".sst")) return status;
    uint64_t bytes = 0;
    status = GetFileSize(name, {}, &bytes, debug);
    return status.ok() ? CheckFooter(**file, bytes) : status;
  }

  IOStatus NewWritableFile(const std::string& name, const FileOptions& options, WritableFile* file,
                           IODebugContext* debug) override {
    return Wrap(target()->NewWritableFile(name, options, file, debug), *file);
  }

  IOStatus ReopenWritableFile(const std::string& name, const FileOptions& options,
                              WritableFile* file, IODebugContext* debug) override {
    return Wrap(target()->ReopenWritableFile(name, options, file, debug), *file);
  }

  IOStatus NewDirectory(const std::string&, const IOOptions&,
                        std::unique_ptr<rocksdb::FSDirectory>* folder, IODebugContext*) override {
    *folder = std::make_unique<UnsyncedFolder>();
    return IOStatus::OK();
  }

#if ROCKSDB_MAJOR * 100 + ROCKSDB_MINOR >= 1108
  IOStatus SyncFile(const std::string&, const FileOptions&, const IOOptions&, bool,
                    IODebugContext*) override {
    return IOStatus::OK();
  }
#endif

 private:
  static IOStatus Wrap(IOStatus opened, WritableFile& file) {
    if (opened.ok()) file = std::make_unique<UnsyncedFile>(std::move(file));
    return opened;
  }
};

}  // namespace

rocksdb::Env* FileAccess() {
  // Never destroyed, since a static App may close its database late.
  static rocksdb::Env* const env =
      rocksdb::NewCompositeEnv(std::make_shared<CacheFiles>()).release();
  return env;
}

}  // namespace piste::disk
