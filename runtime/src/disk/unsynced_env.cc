#include "disk/unsynced_env.h"

#include <rocksdb/file_system.h>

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

class UnsyncedFiles final : public rocksdb::FileSystemWrapper {
 public:
  UnsyncedFiles() : FileSystemWrapper(Default()) {}

  const char* Name() const override { return "piste.UnsyncedFiles"; }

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

 private:
  static IOStatus Wrap(IOStatus opened, WritableFile& file) {
    if (opened.ok()) file = std::make_unique<UnsyncedFile>(std::move(file));
    return opened;
  }
};

}  // namespace

rocksdb::Env* UnsyncedEnv() {
  // Never destroyed, since a static App may close its database late.
  static rocksdb::Env* const env =
      rocksdb::NewCompositeEnv(std::make_shared<UnsyncedFiles>()).release();
  return env;
}

}  // namespace piste::disk
