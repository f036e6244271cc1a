package dev.pacegate.harness;

import java.io.Closeable;
import java.util.concurrent.atomic.AtomicInteger;

/** A timed piece of work. Close it with try-with-resources, or with Kotlin's {@code use}. */
public final class Span implements Closeable {
    static final Span OFF = new Span();

    private static final ThreadLocal<Span> INNERMOST = new ThreadLocal<>();
    private static final AtomicInteger COOKIES = new AtomicInteger();

    private final Scenario scenario;
    private final int index;
    private final String name;
    /** Whether it joins its thread's stack of spans. An async span does not. */
    private final boolean nests;

    private Span parent;
    private Span below;
    private int cookie;
    private final long startNs;
    private long endNs;
    private volatile boolean closed;

    private Span() {
        this(null, 0, "", null, false);
        closed = true;
    }

    Span(Scenario scenario, int index, String name, Span parent, boolean nests) {
        this.scenario = scenario;
        this.index = index;
        this.name = Json.name(name);
        this.parent = parent;
        this.nests = nests;
        this.startNs = System.nanoTime();
    }

    /** Opens a span under this one, on the calling thread: for work handed to another thread. */
    public Span child(String name) {
        return scenario == null ? OFF : scenario.span(name, this, true);
    }

    @Override
    public void close() {
        if (closed || !markClosed()) {
            return;
        }
        if (nests) {
            innermostOpen();
        } else if (scenario.traced) {
            Android.endAsyncSection(name, cookie);
        }
    }

    synchronized void enter() {
        Span innermost = innermostOpen();
        if (parent == null && innermost != null && innermost.scenario == scenario) {
            parent = innermost;
        }
        if (nests) {
            below = innermost;
            INNERMOST.set(this);
            if (scenario.traced) {
                Android.beginSection(name);
            }
        } else if (scenario.traced) {
            cookie = COOKIES.incrementAndGet();
            Android.beginAsyncSection(name, cookie);
        }
    }

    /** A span that was never closed ends with its scenario. */
    synchronized Json line(long scenarioEndNs) {
        return Json.line("span", name)
                .put("id", id())
                .put("parent", parent == null ? scenario.getId() : parent.id())
                .put("start_ns", startNs)
                .put("end_ns", closed ? endNs : Math.max(startNs, scenarioEndNs));
    }

    private String id() {
        return scenario.getId() + "." + index;
    }

    private synchronized boolean markClosed() {
        if (closed) {
            return false;
        }
        endNs = System.nanoTime();
        closed = true;
        return true;
    }

    /**
     * Pops this thread's closed spans. Android ends a thread's sections last in, first out, so the
     * section of a span that was closed out of turn, or by another thread, waits for its turn here.
     */
    private static Span innermostOpen() {
        Span span = INNERMOST.get();
        for (; span != null && span.closed; span = span.below) {
            if (span.scenario.traced) {
                Android.endSection();
            }
        }
        INNERMOST.set(span);
        return span;
    }
}
