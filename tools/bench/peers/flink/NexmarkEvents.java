import java.io.File;
import java.io.IOException;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.src.FileSource;
import org.apache.flink.connector.file.src.FileSourceSplit;
import org.apache.flink.connector.file.src.assigners.FileSplitAssigner;
import org.apache.flink.connector.file.src.reader.StreamFormat;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.core.fs.Path;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** Splittable JSON lines of Nexmark events, with a query's projection and filter pushed in. */
public final class NexmarkEvents implements StreamFormat<NexmarkEvents.Event> {
    private static final long SPLIT_BYTES = 32 << 20;

    public static final class Event {
        public char type; // The first letter of person, auction or bid.
        public long time, id, seller, auction, bidder, price;
        public String name;
    }

    interface Filter extends Serializable {
        boolean keeps(Event event);
    }

    /** Hands splits out from the file's start, so that the readers stay close in event time and windows close. */
    private static final class InOrder implements FileSplitAssigner {
        private final PriorityQueue<FileSourceSplit> splits = new PriorityQueue<>(Comparator.comparingLong(FileSourceSplit::offset));

        InOrder(Collection<FileSourceSplit> initial) { splits.addAll(initial); }

        @Override public Optional<FileSourceSplit> getNext(String host) { return Optional.ofNullable(splits.poll()); }
        @Override public void addSplits(Collection<FileSourceSplit> more) { splits.addAll(more); }
        @Override public Collection<FileSourceSplit> remainingSplits() { return new ArrayList<>(splits); }
    }

    private final Filter filter;
    private final boolean readsId, readsName, readsSeller, readsAuction, readsBidder, readsPrice;

    private NexmarkEvents(Filter filter, Set<String> fields) {
        this.filter = filter;
        readsId = fields.contains("id");
        readsName = fields.contains("name");
        readsSeller = fields.contains("seller");
        readsAuction = fields.contains("auction");
        readsBidder = fields.contains("bidder");
        readsPrice = fields.contains("price");
    }

    static DataStream<Event> read(StreamExecutionEnvironment env, File file, Filter filter, String... fields) {
        long size = file.length();
        var source = FileSource.forRecordStreamFormat(new NexmarkEvents(filter, Set.of(fields)), Path.fromLocalFile(file))
                .setFileEnumerator(() -> (paths, readers) -> {
                    List<FileSourceSplit> splits = new ArrayList<>();
                    for (long from = 0; from < size; from += SPLIT_BYTES) {
                        splits.add(new FileSourceSplit("s" + from, paths[0], from, Math.min(SPLIT_BYTES, size - from), 0, size));
                    }
                    return splits;
                })
                .setSplitAssigner(InOrder::new)
                .build();
        var watermarks = WatermarkStrategy.<Event>forBoundedOutOfOrderness(Duration.ofSeconds(4)).withTimestampAssigner((e, t) -> e.time);
        return env.fromSource(source, watermarks, "events");
    }

    private Event parse(JsonParser json) throws IOException {
        Event event = new Event();
        for (String name; (name = json.nextFieldName()) != null; ) {
            json.nextToken();
            switch (name) {
                case "type" -> event.type = json.getTextCharacters()[json.getTextOffset()];
                case "date_time" -> event.time = json.getLongValue();
                case "id" -> event.id = readsId ? json.getLongValue() : 0;
                case "name" -> event.name = readsName ? json.getText() : null;
                case "seller" -> event.seller = readsSeller ? json.getLongValue() : 0;
                case "auction" -> event.auction = readsAuction ? json.getLongValue() : 0;
                case "bidder" -> event.bidder = readsBidder ? json.getLongValue() : 0;
                case "price" -> event.price = readsPrice ? json.getLongValue() : 0;
                default -> json.skipChildren();
            }
        }
        return event;
    }

    @Override public boolean isSplittable() { return true; }

    @Override public TypeInformation<Event> getProducedType() { return TypeInformation.of(Event.class); }

    @Override
    public Reader<Event> createReader(Configuration c, FSDataInputStream in, long length, long end) throws IOException {
        JsonSplit split = JsonSplit.open(in, end);
        JsonParser json = split.json();
        return new Reader<>() {
            @Override
            public Event read() throws IOException {
                while (split.nextLine()) {
                    Event event = parse(json);
                    if (filter.keeps(event)) return event;
                }
                return null;
            }

            @Override public void close() throws IOException { json.close(); }
        };
    }

    @Override
    public Reader<Event> restoreReader(Configuration c, FSDataInputStream in, long offset, long length, long end) {
        // Only called for readers that report byte offsets; this one is restored by record count.
        throw new UnsupportedOperationException();
    }
}
