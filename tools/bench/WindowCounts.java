import com.google.protobuf.InvalidProtocolBufferException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;
import piste.examples.Payments.Balance;
import piste.examples.Payments.Payment;

/**
 * Counts payments in tumbling windows of -Dwindow.ms, and publishes each window as it closes.
 *
 * <p>It relies on times that never go back, which spares it the second store that the DSL's
 * suppress() would keep, and a timestamp extractor's second decoding.
 */
final class WindowCounts implements Processor<byte[], byte[], byte[], byte[]> {
  static final long SIZE_MS = Long.getLong("window.ms", 0);

  private final String storeName;
  private final Runnable onRecord;
  private ProcessorContext<byte[], byte[]> context;
  private WindowStore<byte[], Long> counts;
  private long openStart;

  private WindowCounts(String storeName, Runnable onRecord) {
    this.storeName = storeName;
    this.onRecord = onRecord;
  }

  static Topology topology(String input, String output, String storeName, Runnable onRecord) {
    var size = Duration.ofMillis(SIZE_MS);
    var store = Stores.inMemoryWindowStore(storeName, size, size, false);
    return new Topology()
        .addSource("payments", input)
        .addProcessor("counts", () -> new WindowCounts(storeName, onRecord), "payments")
        .addStateStore(
            Stores.windowStoreBuilder(store, Serdes.ByteArray(), Serdes.Long()), "counts")
        .addSink("output", output, "counts");
  }

  @Override
  public void init(ProcessorContext<byte[], byte[]> context) {
    this.context = context;
    counts = context.getStateStore(storeName);
  }

  @Override
  public void process(Record<byte[], byte[]> record) {
    long start = timeOf(record.value()) / SIZE_MS * SIZE_MS;
    if (start > openStart) {
      publishOpenWindows(record.timestamp());
      openStart = start;
    }
    Long count = counts.fetch(record.key(), start);
    counts.put(record.key(), count == null ? 1 : count + 1, start);
    onRecord.run();
  }

  private void publishOpenWindows(long timestamp) {
    byte[] suffix = ("@" + openStart).getBytes(StandardCharsets.US_ASCII);
    try (var windows = counts.fetchAll(openStart, openStart)) {
      while (windows.hasNext()) {
        var window = windows.next();
        byte[] account = window.key.key();
        var key = ByteBuffer.allocate(account.length + suffix.length).put(account).put(suffix);
        byte[] value = Balance.newBuilder().setCount(window.value).build().toByteArray();
        context.forward(new Record<>(key.array(), value, timestamp));
      }
    }
  }

  private static long timeOf(byte[] payment) {
    try {
      return Payment.parseFrom(payment).getTimeMs();
    } catch (InvalidProtocolBufferException error) {
      throw new UncheckedIOException(error);
    }
  }
}
