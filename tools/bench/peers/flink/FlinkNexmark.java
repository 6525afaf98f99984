import java.io.BufferedOutputStream;
import java.io.File;
import java.io.FileOutputStream;
import java.time.Duration;
import java.util.HashMap;
import java.util.UUID;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.windowing.AllWindowFunction;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** FlinkNexmark QUERY DATA_DIR OUT_DIR: q2, q5, q7, q8 or q11 of Nexmark on the DataStream API. */
public final class FlinkNexmark {
    private static final Duration WINDOW = Duration.ofSeconds(10), SLIDE = Duration.ofSeconds(2), GAP = Duration.ofSeconds(10);

    /** Aggregates each pane of time before the shuffle, as Flink SQL's two-phase aggregation does. */
    abstract static class Combiner<T> extends AbstractStreamOperator<T> implements OneInputStreamOperator<NexmarkEvents.Event, T> {
        private final long paneMs;
        long pane;

        Combiner(Duration pane) { paneMs = pane.toMillis(); }

        abstract void add(NexmarkEvents.Event bid);
        abstract void flush();

        @Override
        public void processElement(StreamRecord<NexmarkEvents.Event> bid) {
            long time = bid.getTimestamp();
            if (time < pane || time >= pane + paneMs) {
                flush();
                pane = time - time % paneMs;
            }
            add(bid.getValue());
        }

        @Override public void prepareSnapshotPreBarrier(long checkpoint) { flush(); }
        @Override public void processWatermark(Watermark mark) throws Exception { flush(); super.processWatermark(mark); }
    }

    /** (auction, bids) */
    static final class CountByAuction extends Combiner<Tuple2<Long, Long>> {
        private final HashMap<Long, long[]> counts = new HashMap<>();

        CountByAuction() { super(SLIDE); }

        @Override void add(NexmarkEvents.Event bid) { counts.computeIfAbsent(bid.auction, auction -> new long[1])[0]++; }

        @Override
        void flush() {
            counts.forEach((auction, count) -> output.collect(new StreamRecord<>(Tuple2.of(auction, count[0]), pane)));
            counts.clear();
        }
    }

    /** (auction, bidder, price, time) */
    static final class BestBid extends Combiner<Tuple4<Long, Long, Long, Long>> {
        private Tuple4<Long, Long, Long, Long> best;

        BestBid() { super(WINDOW); }

        @Override
        void add(NexmarkEvents.Event bid) {
            if (best == null || bid.price >= best.f2) best = Tuple4.of(bid.auction, bid.bidder, bid.price, bid.time);
        }

        @Override
        void flush() {
            if (best != null) output.collect(new StreamRecord<>(best, pane));
            best = null;
        }
    }

    private static DataStream<String> selection(StreamExecutionEnvironment env, File events) {
        return NexmarkEvents.read(env, events, e -> e.type == 'b' && e.auction % 123 == 0, "auction", "price")
                .map(bid -> bid.auction + "," + bid.price, Types.STRING);
    }

    private static DataStream<String> hotItems(StreamExecutionEnvironment env, File events) {
        WindowFunction<Tuple2<Long, Long>, Tuple3<Long, Long, Long>, Long, TimeWindow> withStart = (auction, window, counts, out) ->
                out.collect(Tuple3.of(window.getStart(), auction, counts.iterator().next().f1));
        return NexmarkEvents.read(env, events, e -> e.type == 'b', "auction")
                .transform("combine", Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG), new CountByAuction())
                .keyBy(count -> count.f0, Types.LONG)
                .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
                .reduce((a, b) -> Tuple2.of(a.f0, a.f1 + b.f1), withStart, Types.TUPLE(Types.LONG, Types.LONG, Types.LONG))
                .keyBy(count -> count.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(SLIDE))
                .reduce((a, b) -> (a.f2.equals(b.f2) ? a.f1 > b.f1 : a.f2 > b.f2) ? a : b)
                .map(hottest -> hottest.f0 + "," + hottest.f1 + "," + hottest.f2, Types.STRING);
    }

    private static DataStream<String> highestBid(StreamExecutionEnvironment env, File events) {
        AllWindowFunction<Tuple4<Long, Long, Long, Long>, String, TimeWindow> format = (window, bids, out) -> {
            var best = bids.iterator().next();
            out.collect(window.getStart() + "," + best.f0 + "," + best.f1 + "," + best.f2);
        };
        return NexmarkEvents.read(env, events, e -> e.type == 'b', "auction", "bidder", "price")
                .transform("combine", Types.<Tuple4<Long, Long, Long, Long>>TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG), new BestBid())
                .windowAll(TumblingEventTimeWindows.of(WINDOW))
                .reduce((a, b) -> (a.f2.equals(b.f2) ? a.f3 > b.f3 : a.f2 > b.f2) ? a : b, format, Types.STRING);
    }

    /** Both sides fold into one (person, name or empty, sells) for each window, so that no rows are held. */
    private static DataStream<String> newUsers(StreamExecutionEnvironment env, File events) {
        WindowFunction<Tuple3<Long, String, Boolean>, String, Long, TimeWindow> format = (id, window, people, out) -> {
            var person = people.iterator().next();
            if (person.f2 && !person.f1.isEmpty()) out.collect(id + "," + person.f1 + "," + window.getStart());
        };
        return NexmarkEvents.read(env, events, e -> e.type != 'b', "id", "name", "seller")
                .map(e -> e.type == 'p' ? Tuple3.of(e.id, e.name, false) : Tuple3.of(e.seller, "", true),
                        Types.<Tuple3<Long, String, Boolean>>TUPLE(Types.LONG, Types.STRING, Types.BOOLEAN))
                .keyBy(person -> person.f0, Types.LONG)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .reduce((a, b) -> Tuple3.of(a.f0, a.f1.isEmpty() ? b.f1 : a.f1, a.f2 || b.f2), format, Types.STRING);
    }

    private static DataStream<String> sessions(StreamExecutionEnvironment env, File events) {
        WindowFunction<Tuple2<Long, Long>, String, Long, TimeWindow> format = (bidder, window, counts, out) ->
                out.collect(bidder + "," + counts.iterator().next().f1 + "," + window.getStart() + "," + window.getEnd());
        return NexmarkEvents.read(env, events, e -> e.type == 'b', "bidder")
                .map(bid -> Tuple2.of(bid.bidder, 1L), Types.<Tuple2<Long, Long>>TUPLE(Types.LONG, Types.LONG))
                .keyBy(count -> count.f0, Types.LONG)
                .window(EventTimeSessionWindows.withGap(GAP))
                .reduce((a, b) -> Tuple2.of(a.f0, a.f1 + b.f1), format, Types.STRING);
    }

    public static void main(String[] args) throws Exception {
        var env = Local.environment(2, true);
        File events = new File(args[1], "events.jsonl");
        DataStream<String> lines = switch (args[0]) {
            case "q2" -> selection(env, events);
            case "q5" -> hotItems(env, events);
            case "q7" -> highestBid(env, events);
            case "q8" -> newUsers(env, events);
            case "q11" -> sessions(env, events);
            default -> throw new IllegalArgumentException("no such query: " + args[0]);
        };
        String output = args[2] + "/part";
        lines.sinkTo(new LineSink(() -> new BufferedOutputStream(new FileOutputStream(output + "." + UUID.randomUUID()))));
        env.execute();
        System.exit(0);
    }
}
