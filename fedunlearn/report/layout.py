"""What the two pages share. Templates are Python, since Flower's bundles drop HTML files."""

BASE = """\
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<title>{% block title %}{% endblock %}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff;
       max-width: 50rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; margin-bottom: 0; }
h2 { font-size: 1.25rem; margin-top: 2.2rem; border-bottom: 1px solid #c5cad0; }
h3 { font-size: 1.05rem; margin-bottom: .4rem; }
dl { display: grid; grid-template-columns: 9.5rem minmax(0, 1fr); gap: .55rem 1rem; }
dt { font-weight: 600; }
dd { margin: 0; }
code { font-size: .85em; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .8rem .2rem 0; border-bottom: 1px solid #dde1e5; text-align: left; }
figure { margin: 1rem 0; }
img { width: 100%; }
figcaption, .aside { font-size: .9rem; color: #4a525b; }
.wide { overflow-x: auto; margin: 1rem 0; }
.wide table { font-size: .8rem; }
.alarm { color: #b3261e; }
@media screen and (max-width: 34rem) { dl { display: block; } dd { margin-bottom: .55rem; } }
@page { margin: 18mm; }
@media print {
  body { font-size: 10pt; max-width: none; margin: 0; padding: 0; }
  h2, h3 { break-after: avoid; }
  figure, table, li { break-inside: avoid; }
  .wide { overflow: visible; }
  .wide table { font-size: 7.5pt; }
}
</style>
</head>
<body>
<h1>{{ self.title() }}</h1>
{% block content %}{% endblock %}
</body>
</html>
"""

PARTS = """\
{% macro verdict(text) -%}
<strong{% if text == "leak found" %} class="alarm"{% endif %}>{{ text }}</strong>
{%- endmacro %}

{% macro intervals(image) %}
<figure>
<img src="{{ image }}" alt="Each model's AUC in each test, with its interval">
<figcaption>Each line is a model's score with its interval. The grey band is what a model may score
without ever having seen the erased data. A cross marks a line that lies wholly outside its band.
</figcaption>
</figure>
{% endmacro %}

{% macro audit_limits() %}
<li>An audit tries two known attacks. <em>No leak found</em> means that these failed, and a
stronger one may not. It looks at the erased data as a whole, and can miss a trace of one record.
</li>
<li>About {{ false_alarms }} of audits, at most, find a leak by chance. That holds if the nodes to
hold out were picked at random.</li>
{% endmacro %}

{% macro audit_method() %}
<h2>How the audit works</h2>
<p>The model was trained on some of a member's labelled nodes, and the others were held out. To a
model that has never seen the erased data, those of it that were trained on look like the held-out
ones. The tests run at the member, and send only sums and histograms.</p>
<ul>
<li><strong>Membership:</strong> is the model surer of the labels that it was trained on than of
held-out ones of the same class and about as many links?</li>
<li><strong>Links:</strong> does a node lean to its neighbour's label, with the link taken away,
more when the model was trained on that neighbour than when it was held out?</li>
</ul>
<p>Each score is counted less that of a reference model, trained without that data. The
<em>AUC</em> is how often an item that was trained on outscores a held-out one, so 0.5 is chance.
Too low an AUC is a leak as well, since it marks the data just as clearly.</p>
<p>Three controls take the same tests: the <em>old model</em>, which a test must catch for its
silence to mean anything; <em>recovery alone</em>, which is the old model after a few more rounds
without the data; and a <em>retrained</em> model. A model is flagged when its interval lies
outside all that is innocent: chance, the retrained model's score, and what nodes that a remaining
member also holds can account for.</p>
{% endmacro %}
"""
