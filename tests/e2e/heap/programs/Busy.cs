// build: mcs -warn:0 Busy.cs
// Gives the profiler every kind of event: threads, locks, exceptions, finalizers and a second domain.
using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

class Item { public string Text; public Item Other; }
class Mortal { ~Mortal() {} }

static class Busy {
    static Dictionary<int, Item> table = new Dictionary<int, Item>();

    static void Work(object seed) {
        var random = new Random((int)seed);
        for (int i = 0; i < 3000; i++) {
            var item = new Item { Text = new string('x', random.Next(i % 100 == 0 ? 20000 : 50)) };
            lock (table) {
                table.TryGetValue(random.Next(2000), out item.Other);
                table[random.Next(2000)] = item;
            }
            if (i % 1000 == 0) {
                try { throw new Exception(); } catch { GCHandle.Alloc(new Mortal()).Free(); }
                GC.Collect();
            }
        }
    }

    static void Main() {
        var threads = new[] { new Thread(Work), new Thread(Work), new Thread(Work) };
        for (int i = 0; i < threads.Length; i++) threads[i].Start(i);
        foreach (var thread in threads) thread.Join();
        var domain = AppDomain.CreateDomain("guest");
        domain.DoCallBack(() => Work(7));
        AppDomain.Unload(domain);
        GC.Collect();
    }
}
