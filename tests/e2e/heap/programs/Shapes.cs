// build: mcs -warn:0 Shapes.cs
// Two collections. Between them, the survivors move, 300 Gone die, and 500 Fresh are born.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;

class Keep { public Keep Next; public Payload Payload; }
class Payload { public long A, B; }
class Survivor { public long Value; }
// Of a class of their own, since a stray word on a stack can keep one of so many alive.
namespace Padding { class Filler : Survivor {} }
class Gone { public long Value; }
class Fresh { public long Value; }

static class Shapes {
    static Keep list;
    static Survivor[] survivors = new Survivor[200000];
    static List<Gone> gone = new List<Gone>();
    static List<Fresh> fresh = new List<Fresh>();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Build() {
        for (int i = 0; i < 1000; i++) list = new Keep { Next = list, Payload = i % 4 == 0 ? new Payload() : null };
        for (int i = 0; i < survivors.Length; i++) survivors[i] = i % 10 == 0 ? new Survivor() : new Padding.Filler();
        for (int i = 0; i < 300; i++) gone.Add(new Gone());
    }

    // Sparse blocks are what the collector compacts.
    static void Thin() {
        for (int i = 0; i < survivors.Length; i++) if (i % 10 != 0) survivors[i] = null;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Change() {
        gone.Clear();
        for (int i = 0; i < 500; i++) fresh.Add(new Fresh());
    }

    // A thread that has ended leaves no stale pointer for the conservative scan of stacks.
    static void OnThread(ThreadStart work) {
        var thread = new Thread(work);
        thread.Start();
        thread.Join();
    }

    static void Main() {
        OnThread(Build);
        GC.Collect(0);
        OnThread(Thin);
        GC.Collect();
        OnThread(Change);
        GC.Collect();
    }
}
